// Recorded AdmissionReviews, and ways to send one.
import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { fixture, readFixture } from './cases.js';
import { merged } from './objects.js';

export const RECORDED = readdirSync(fixture('reviews')).map((file) => file.replace('.json', ''));

/** A recorded review, with `more` merged into its request. */
export function recorded(name, more = {}) {
  return merged(readFixture(`reviews/${name}.json`), { request: more });
}

/** A review's bytes as the API server sends them: Go writes each < as six. */
export function escapedAsGo(review) {
  return Buffer.from(JSON.stringify(review).replaceAll('<', '\\u003c'));
}

/** Begins a POST over HTTP/1.1. The caller writes the body to `upload`. */
export function beginPost(server, path, headers = {}) {
  const options = {
    method: 'POST',
    ca: server.ca ?? readFileSync(server.caFile),
    agent: false,
    headers: { 'content-type': 'application/json', ...headers },
  };
  const upload = request(server.url + path, options);
  const answer = new Promise((resolve, reject) => upload.on('response', resolve).on('error', reject)).then(
    async (response) => ({
      status: response.statusCode,
      body: JSON.parse(await text(response)),
    }),
  );
  return { upload, answer };
}

/** Gives `{ status, body }`. A string or a Buffer is sent as it is. */
export function post(server, path, body, headers) {
  const { upload, answer } = beginPost(server, path, headers);
  upload.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  return answer;
}
