// A closed-loop HTTP/1.1 client that does as little as it can, since it shares the cores with what it measures.
import { once } from 'node:events';
import { connect } from 'node:tls';

function drive(socket, request, goesOn, latencies) {
  return new Promise((resolve, reject) => {
    let [received, sentAt] = ['', 0];
    const send = () => {
      received = '';
      sentAt = performance.now();
      if (goesOn(sentAt)) socket.write(request);
      else resolve(socket.destroy());
    };
    socket.on('error', reject).on('data', (chunk) => {
      received += chunk.latin1Slice();
      const bodyAt = received.indexOf('\r\n\r\n') + 4;
      if (bodyAt < 4 || received.length < bodyAt + Number(/content-length: (\d+)/i.exec(received)?.[1])) return;
      if (!received.includes('"allowed":true')) reject(new Error(`not allowed: ${received}`));
      latencies.push(performance.now() - sentAt);
      send();
    });
    send();
  });
}

/** Sends one body over and over, for a time or a count. Gives the answers a second, and each one's latency in milliseconds. */
export async function load({ url, ca }, path, body, { connections, seconds = Infinity, requests = Infinity, onStart }) {
  const head = `POST ${path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n`;
  const sockets = Array.from({ length: connections }, () =>
    connect({ host: '127.0.0.1', port: new URL(url).port, ca }).setNoDelay(),
  );
  await Promise.all(sockets.map((socket) => once(socket, 'secureConnect')));
  onStart?.();
  const [started, latencies, request] = [performance.now(), [], Buffer.from(head + body)];
  const goesOn = (now) => now < started + seconds * 1000 && latencies.length < requests;
  await Promise.all(sockets.map((socket) => drive(socket, request, goesOn, latencies)));
  return { rate: (latencies.length * 1000) / (performance.now() - started), latencies };
}
