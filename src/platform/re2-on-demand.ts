// `#re2` in Node. Most models have no regular expression, so they do not pay for loading the engine.
import { createRequire } from 'node:module';
import type * as re2js from 're2js';

export const loadRe2 = (): typeof re2js.RE2JS => (createRequire(import.meta.url)('re2js') as typeof re2js).RE2JS;
