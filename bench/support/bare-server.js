// The least that a webhook in Node can do: parse the review and allow it. Usage: bare-server.js CERT KEY PORT [--patch]
// With --patch, /mutate also adds one fixed annotation.
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';

const [certFile, keyFile, port, patching] = process.argv.slice(2);
const PATCH = {
  patchType: 'JSONPatch',
  patch: btoa('[{"op":"add","path":"/metadata/annotations","value":{"a":"b"}}]'),
};

createSecureServer(
  { cert: readFileSync(certFile), key: readFileSync(keyFile), allowHTTP1: true },
  (request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const { apiVersion, kind, request: review } = JSON.parse(Buffer.concat(chunks).toString());
      const answer = { uid: review.uid, allowed: true };
      if (patching && request.url.startsWith('/mutate')) Object.assign(answer, PATCH);
      const body = JSON.stringify({ apiVersion, kind, response: answer });
      response.writeHead(200, { 'content-type': 'application/json', 'content-length': body.length }).end(body);
    });
  },
).listen(Number(port), '127.0.0.1');
