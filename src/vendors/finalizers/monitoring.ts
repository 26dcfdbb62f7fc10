// Operators of monitoring systems.
import type { Row } from './row.ts';

export const MONITORING: readonly Row[] = [
  {
    name: /^apps\.victoriametrics\.com\/finalizer$/,
    owner: 'the VictoriaMetrics operator',
    runsAs: '',
    cost: 'can leave ClusterRoles behind, and this finalizer on the objects that the operator created',
    wayOut:
      'Before v0.69.0, the operator also put this finalizer on the Deployments, Services and Secrets that it ' +
      'created. Keep the operator running until those are gone too.',
  },
  {
    name: /^operator\.grafana\.com\/finalizer$/,
    owner: 'the Grafana operator',
    runsAs: 'grafana-operator',
    cost: 'leaves the dashboard, folder, data source or alert in Grafana',
    hints: {
      network:
        'The operator deletes it from each Grafana that spec.instanceSelector matches. If one is an external ' +
        'Grafana that is gone for good, delete its Grafana object.',
    },
  },
  {
    name: /^finalizer\.((monitor|slo)\.datadoghq\.com|datadoghq\.com\/(dashboard|genericresource))$/,
    owner: 'the Datadog operator',
    runsAs: 'datadog-operator',
    cost: 'leaves the monitor, SLO or dashboard in Datadog',
    wayOut:
      'The operator handles this kind only while its flag, such as -datadogMonitorEnabled or -datadogSLOEnabled, ' +
      'is true. Check that an upgrade has not turned it off.',
  },
  {
    name: /^finalizer\.agent\.datadoghq\.com$/,
    owner: 'the Datadog operator',
    runsAs: 'datadog-operator',
    cost: "can leave the Agent's ClusterRoles and other cluster-scoped objects behind",
  },
];
