// A page has no environment to ask for the log in, so its bundle drops the calls with their messages.
export function debugLog(): void {}
