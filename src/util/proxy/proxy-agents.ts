// Apart from proxy.ts, so that these libraries are loaded only where there is a proxy.
import type { Agent, AgentOptions } from 'node:http';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';

export function agentThrough(proxy: URL, target: URL, options: AgentOptions): Agent {
  // A tunnel that never opens would hold its place in a limited pool for good.
  const { maxSockets: _limit, ...unlimited } = options;
  if (proxy.protocol.startsWith('socks')) return new SocksProxyAgent(proxy, unlimited);
  return target.protocol === 'http:' ? new HttpProxyAgent(proxy, unlimited) : new HttpsProxyAgent(proxy, unlimited);
}
