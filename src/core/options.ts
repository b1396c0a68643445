import { invalidArgument } from './status.js';

/** Refuses a misspelt option, and one that is not of its `typeof`. */
export function checkOptions(caller: string, options: unknown, types: Readonly<Record<string, string>>): void {
  const known = (): string => Object.keys(types).join(', ');
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalidArgument(`${caller}: the options must be an object, as in { ${known()} }`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(types, name)) throw invalidArgument(`${caller} has no option '${name}'; it has ${known()}`);
    if (value !== undefined && typeof value !== types[name]) {
      throw invalidArgument(`${caller}: option '${name}' must be of type ${types[name]}, not ${typeof value}`);
    }
  }
}
