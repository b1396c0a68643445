// Where Windows differs.
export const IS_WINDOWS = process.platform === 'win32';

/** The options of a test that renames a folder, or replaces a file, while a model has it open. */
export const REPLACES_OPEN_FILES = { skip: IS_WINDOWS && 'Windows does not move what is open' };

/** `signal ?? status` of a process that has sent itself SIGKILL. */
export const KILLED = IS_WINDOWS ? 1 : 'SIGKILL';
