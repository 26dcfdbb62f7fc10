export { withPodDiskWarnings } from '../walker/disk-warnings.ts';
