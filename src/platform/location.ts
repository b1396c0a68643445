/** Where this code lies, to find packages from. A bundler that writes CommonJS leaves `import.meta` empty. */
export const codeLocation = (): string => import.meta.url ?? __filename;
