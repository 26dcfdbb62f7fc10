// How the snapshot controller and a driver's snapshotter tell each other what to do with a VolumeSnapshotContent.

/** The snapshotter deletes nothing while this is set. It removes it once the driver has given a final answer. */
export const BEING_CREATED = 'snapshot.storage.kubernetes.io/volumesnapshot-being-created';
/** The snapshot controller sets this when the VolumeSnapshot is deleted. The snapshotter waits for it. */
export const BEING_DELETED = 'snapshot.storage.kubernetes.io/volumesnapshot-being-deleted';
