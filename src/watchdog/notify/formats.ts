import type { Step } from '../../explain/explanation.ts';
import { targetOf } from '../../kube/admission/request.ts';
import type { NotifyFormat } from '../../policy/format.ts';
import { sanitize, truncate } from '../../util/text.ts';
import { formatTime, MINUTE } from '../../util/time.ts';
import type { Message } from './message.ts';

/** Slack splits a longer text into several messages. */
const SLACK_LENGTH = 4000;
const LISTED = 5;
/** An alert that is not sent again ends after this. It outlasts a failover, or a restart of the API server. */
const ALERT_LIFETIME = 15 * MINUTE;
/** Alertmanager ignores an end time in its future. A clear is backdated by this much, in case our clock is ahead. */
const CLOCK_SKEW = 5 * MINUTE;

interface Format {
  body(message: Message, now: number): unknown;
  address?(configured: URL): URL;
  /** The receiver forgets an incident unless it is sent again. */
  readonly repeats?: boolean;
  /** The receiver's replicas do not share what they are sent, so each must be told. */
  readonly replicated?: boolean;
}

function detailsOf({ status, summary, removal, objects, count, nextSteps }: Message): string[] {
  const fixes = nextSteps.filter(({ code }) => code !== 'do-not');
  const line = ({ text, command }: Step): string => (command ? `${text}: ${command}` : text);
  return [
    status === 'stuck' ? `Cause: ${summary}` : summary,
    ...(removal ? [removal] : []),
    ...objects.slice(0, LISTED).map((each) => `- ${each.kind} ${targetOf(each)}: ${each.cause}`),
    ...(count > LISTED ? [`- and ${count - LISTED} more`] : []),
    ...(fixes.length > 0 ? ['Fix:'] : []),
    ...fixes.map((fix, index) => `${index + 1}. ${line(fix)}`),
    ...nextSteps.filter((each) => !fixes.includes(each)).map((each) => `Avoid: ${line(each)}`),
  ].map(sanitize);
}

const slack: Format = {
  body(message) {
    // These three are all that Slack treats as control characters. Unescaped, a pod's text could ping a receiver.
    const escaped = [message.title, ...detailsOf(message)]
      .join('\n')
      .replaceAll('&', '&amp;')
      .replaceAll('<', '&lt;')
      .replaceAll('>', '&gt;');
    return {
      text: truncate(escaped, SLACK_LENGTH),
      mrkdwn: false,
      parse: 'none',
      unfurl_links: false,
      unfurl_media: false,
    };
  },
};

const alertmanager: Format = {
  repeats: true,
  replicated: true,
  address(configured) {
    const url = new URL(configured);
    url.pathname = url.pathname.replace(/(\/api\/v2\/alerts)?\/*$/, '/api/v2/alerts');
    return url;
  },
  body(message, now) {
    const { status, cluster, incident, openedAt, title, causes } = message;
    // Labels are the alert's identity, so nothing that can change during an incident is one.
    const labels = { alertname: 'GraceguardStuckTerminating', severity: 'warning', cluster, incident };
    const annotations = {
      summary: title,
      description: detailsOf(message).join('\n'),
      causes: Object.keys(causes).join(', '),
    };
    const endsAt = status === 'stuck' ? now + ALERT_LIFETIME : now - CLOCK_SKEW;
    // It refuses an alert that ends before it starts.
    const startsAt = endsAt < Date.parse(openedAt) ? formatTime(endsAt) : openedAt;
    return [{ labels, annotations, startsAt, endsAt: formatTime(endsAt) }];
  },
};

export const FORMATS: Readonly<Record<NotifyFormat, Format>> = {
  json: { body: (message) => message },
  slack,
  alertmanager,
};
