// Projects that deploy applications, or run pipelines.
import type { Row } from './row.ts';

export const DELIVERY: readonly Row[] = [
  {
    name: /^(resources|p\w+-delete)-finalizer\.argocd\./,
    owner: 'Argo CD',
    runsAs: 'application-controller',
    cost: 'leaves the deployed resources running, unmanaged',
    approval: { mark: 'Delete=confirm', annotation: 'argocd.argoproj.io/deletion-approved' },
    hints: {
      network: 'If the destination cluster is gone for good, remove it from Argo CD. The deletion then finishes.',
      'in-use':
        'An AppProject stays while Applications use it. To keep one, change its spec.project. Deleting an ' +
        'Application can destroy what it deployed.',
    },
  },
  {
    name: /^finalizers\.fluxcd\.io$/,
    owner: 'Flux',
    runsAs: '',
    cost: 'leaves the applied resources in the cluster',
    wayOut:
      'On a Kustomization or a HelmRelease, set spec.suspend: true to finish without the prune or the uninstall. ' +
      'Whatever it has not yet deleted stays in the cluster, unmanaged.',
    hints: {
      hook:
        "If a HelmRelease's delete hook fails, set spec.uninstall.disableHooks: true. Helm then deletes the " +
        "release without the hook's work, such as a last backup.",
    },
  },
  {
    name: /^finalizers\.(kapp-ctrl\.k14s\.io|packageinstall\.packaging\.carvel\.dev)\/delete$/,
    owner: 'kapp-controller',
    runsAs: 'kapp-controller',
    cost: 'leaves the deployed resources running, unmanaged',
    wayOut:
      'To keep the deployed resources and finish, set spec.noopDelete: true on the PackageInstall, or on the App ' +
      'if it has none. To have them deleted, the ServiceAccount in spec.serviceAccountName and its RBAC must still ' +
      'exist.',
  },
  {
    name: /^app\.oam\.dev\/resource-tracker-finalizer$/,
    owner: 'KubeVela',
    runsAs: 'vela-core',
    cost: 'leaves the deployed resources and their ResourceTrackers behind',
  },
  {
    name: /^operators\.coreos\.com\/csv-cleanup$/,
    owner: 'Operator Lifecycle Manager',
    runsAs: 'olm-operator',
    cost: "leaves the operator's ClusterRoles, ClusterRoleBindings and webhook configurations behind",
  },
  {
    name: /^workflows\.argoproj\.io\/artifact-gc$/,
    owner: 'Argo Workflows',
    runsAs: 'workflow-controller',
    cost: "leaves the Workflow's artifacts in their storage",
    wayOut:
      'If the artifact GC pods fail, set spec.artifactGC.forceFinalizerRemoval: true, which leaves the artifacts ' +
      'in their storage. This has no effect if the Workflow runs from a stored template.',
  },
  { name: /^chains\.tekton\.dev/, owner: 'Tekton Chains', runsAs: 'tekton-chains', cost: 'may leave the run unsigned' },
  {
    name: /^ephemeralrunner\.actions\.github\.com\/runner-registration-finalizer$/,
    owner: 'Actions Runner Controller',
    runsAs: '',
    cost: 'leaves the runner registered at GitHub, and can end its job',
    wayOut:
      'GitHub does not remove a runner that has a job. Wait for the job, or cancel its workflow run. The ' +
      'controller also needs the Secret with its GitHub credentials until then.',
  },
  {
    name: /^actions\.github\.com\/cleanup-protection$/,
    owner: 'Actions Runner Controller',
    runsAs: '',
    cost: 'deletes credentials or RBAC that the controller needs to unregister its runners',
    byDesign:
      'It stays until the AutoscalingRunnerSet of the same Helm release is deleted. Only if you want to remove ' +
      'those runners, delete it, and keep the controller running until it is gone.',
  },
  {
    name: /^argocd\.argoproj\.io\/hook-finalizer$/,
    owner: 'Argo CD',
    runsAs: 'application-controller',
    cost: "can make a running sync miss the hook's result",
    wayOut:
      'Argo CD keeps a hook until its sync phase ends. If that sync is stuck, end it with "argocd app terminate-op ' +
      'APP", which can leave the Application partly synced.',
  },
  {
    name: /^workflows\.argoproj\.io\/status$/,
    owner: 'Argo Workflows',
    runsAs: 'workflow-controller',
    cost: "can make the Workflow miss this pod's result",
  },
  {
    name: /^fleet\.cattle\.io\/gitrepo-finalizer$/,
    owner: 'Fleet',
    runsAs: 'gitjob',
    cost: 'can leave its Bundles, and what they deployed, behind',
    wayOut: 'A GitRepo waits until its Bundles are gone, so look at those.',
  },
  {
    name: /^fleet\.cattle\.io\/(bundle|bundle-deployment|cluster)-finalizer$/,
    owner: 'Fleet',
    runsAs: 'fleet-controller',
    cost: 'can leave BundleDeployments, and what they deployed, behind',
  },
  {
    name: /^wrangler\.cattle\.io\/on-helm-chart-remove$/,
    owner: 'the Helm controller of k3s or RKE2',
    runsAs: '',
    cost: 'leaves the Helm release installed',
    wayOut:
      'The controller usually runs inside the k3s or RKE2 server. It waits for the Job helm-delete-NAME in the ' +
      "HelmChart's namespace, so read that Job's log. The Job cannot be created in a Terminating namespace.",
  },
  {
    name: /^(helm\.sdk\.operatorframework\.io\/uninstall-release|uninstall-helm-release)$/,
    owner: "the kind's Helm operator",
    runsAs: '',
    cost: 'can leave the Helm release installed',
    wayOut:
      'With the annotation helm.sdk.operatorframework.io/uninstall-wait, the operator waits until every resource ' +
      'of the release is gone. Remove the annotation to finish without waiting.',
  },
  {
    name: /^results\.tekton\.dev\//,
    owner: 'Tekton Results',
    runsAs: 'tekton-results-watcher',
    cost: "can lose the run's record and logs",
    wayOut:
      'The watcher keeps a run until it is stored, so check the Results API server and its database. It gives up ' +
      'once its store_deadline has passed since the run completed, by default 10 minutes.',
  },
  {
    name: /^(ephemeralrunner(set)?|autoscaling(runnerset|listener))\.actions\.github\.com\/finalizer$/,
    owner: 'Actions Runner Controller',
    runsAs: '',
    cost: 'can leave runners registered at GitHub, and their pods and Secrets in the cluster',
  },
  {
    name: /^(runner\.actions\.summerwind\.dev|actions\.summerwind\.dev\/runner-pod)$/,
    owner: 'Actions Runner Controller',
    runsAs: '',
    cost: 'leaves the runner registered at GitHub, and can end its job',
  },
];
