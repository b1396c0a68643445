/** Timers fire at once when asked for more. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** Calls `task` once timers and input have had their turn. Nested zero timeouts would each wait 4 ms in a browser. */
export function onNextTurn(task: () => void): void {
  if (typeof setImmediate === 'function') {
    setImmediate(task);
    return;
  }
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    task();
  };
  port2.postMessage(null);
}
