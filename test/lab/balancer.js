import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * Stands in for kube-proxy on a loopback address: each new connection goes to the next of `readyPorts()`, and stays
 * there. It never tries a second backend, so it hides no failure. Returns a function that stops it.
 */
export async function startBalancer({ host, port }, readyPorts) {
  const sockets = new Set();
  let turn = 0;
  const server = createServer({ noDelay: true }, (caller) => {
    const ports = readyPorts();
    if (ports.length === 0) return caller.resetAndDestroy();
    const backend = connect({ host: '127.0.0.1', port: ports[turn++ % ports.length], noDelay: true });
    for (const [from, to] of [
      [caller, backend],
      [backend, caller],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
      from.pipe(to);
    }
  });
  await once(server.listen(port, host), 'listening');
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}
