// What differs between Node and a browser in the process itself.

export const environmentVariable = (name: string): string | undefined => process.env[name];

/** Whether this thread may sleep in `Atomics.wait`. */
export const mayBlock: boolean = true;

/** Whether workers can be handed shared memory. */
export const sharesMemory: boolean = true;

export function onExit(task: () => void): void {
  process.once('exit', task);
}

/** What a relative URL starts from. Node has no such thing. */
export const pageUrl = (): string | undefined => undefined;
