const SIGNALS = ['SIGINT', 'SIGTERM'];

/** Aborts on the first signal, so that a command can clean up. After that or `abort()`, a signal ends the process. */
export function abortOnSignal(controller = new AbortController()): AbortController {
  for (const signal of SIGNALS) {
    const abort = (): void => controller.abort();
    process.on(signal, abort);
    controller.signal.addEventListener('abort', () => process.off(signal, abort));
  }
  return controller;
}
