// Certificates, secrets, identity and policy.
import type { Row } from './row.ts';

export const SECURITY: readonly Row[] = [
  {
    name: /acme\.cert-manager\.io/,
    owner: 'cert-manager',
    runsAs: 'cert-manager',
    cost: "may leave the challenge's DNS record",
  },
  {
    name: /^pushsecret\.externalsecrets\.io\//,
    owner: 'External Secrets',
    runsAs: 'external-secrets',
    cost: 'leaves the pushed secret at the provider',
    wayOut: 'To keep the secret at the provider and finish, set spec.deletionPolicy: None.',
  },
  {
    name: /^secretstore\.externalsecrets\.io\/finalizer$/,
    owner: 'External Secrets',
    runsAs: 'external-secrets',
    cost: 'leaves PushSecrets with no way to delete their secrets at the provider',
    byDesign:
      'A store stays while a PushSecret with spec.deletionPolicy: Delete uses it. Set that policy to None, which ' +
      'keeps the secrets at the provider. Deleting the PushSecret instead destroys them.',
  },
  {
    name: /^(v1\.edp\.epam\.com\/finalizer|keycloak\.\w+\.operator\.finalizer\.name)$/,
    owner: "EPAM's Keycloak operator",
    runsAs: '',
    cost: 'leaves the realm, client, user or role in Keycloak',
    wayOut:
      'To keep it in Keycloak and finish, add the annotation edp.epam.com/preserve-resources-on-deletion: "true". ' +
      'The operator may still need to reach Keycloak.',
  },
  {
    name: /^vaultdynamicsecret\.secrets\.hashicorp\.com\/finalizer$/,
    owner: 'Vault Secrets Operator',
    runsAs: 'vault-secrets-operator',
    cost: 'leaves the credentials valid until their lease expires',
  },
  {
    name: /^vaultpkisecrets\.secrets\.hashicorp\.com\/finalizer$/,
    owner: 'Vault Secrets Operator',
    runsAs: 'vault-secrets-operator',
    cost: 'can leave the certificate valid until it expires',
  },
  {
    name: /^vault(staticsecret|auth|connection)\.secrets\.hashicorp\.com\/finalizer$/,
    owner: 'Vault Secrets Operator',
    runsAs: 'vault-secrets-operator',
    cost: "skips the cleanup of the operator's caches, and deletes no secret in Vault",
  },
];
