import type * as node from './host.js';

export const environmentVariable: typeof node.environmentVariable = () => undefined;

/** A page's own thread may only spin. */
export const mayBlock: boolean = 'DedicatedWorkerGlobalScope' in globalThis;

export const sharesMemory: boolean = globalThis.crossOriginIsolated === true && typeof Worker === 'function';

/** A page's workers end with it. */
export const onExit: typeof node.onExit = () => {};

export const pageUrl: typeof node.pageUrl = () => globalThis.document?.baseURI ?? location.href;
