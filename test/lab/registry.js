// Serves one image from an OCI layout on loopback, under any name: as much of a registry as a pull needs.
import { once } from 'node:events';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';

export async function startRegistry(layout) {
  const [manifest] = JSON.parse(readFileSync(join(layout, 'index.json'), 'utf8')).manifests;
  const server = createServer(({ url }, response) => {
    const [, hash] = /sha256:(\w{64})/.exec(url) ?? /sha256:(\w{64})/.exec(manifest.digest);
    const file = join(layout, 'blobs/sha256', hash);
    response.writeHead(200, {
      'content-type': url.includes('/manifests/') ? manifest.mediaType : 'application/octet-stream',
      'content-length': statSync(file).size,
      'docker-content-digest': `sha256:${hash}`,
    });
    createReadStream(file).pipe(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: server.address().port, stop: () => server.close().closeAllConnections() };
}
