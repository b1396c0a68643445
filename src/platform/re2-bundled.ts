// `#re2` for bundlers and browsers, which can follow only a static import.
import { RE2JS } from 're2js';

export const loadRe2 = (): typeof RE2JS => RE2JS;
