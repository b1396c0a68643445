// Every registered op, on spoiled calls. The seed's remainder picks the op, so any run of seeds reaches them all alike.
import '../../../dist/index.js';
import { implementedOps } from '../../../dist/kernel/registry.js';
import { seededRandom } from '../../support/random.js';
import { examine, tryOnce } from '../ops/case.js';
import { mutate } from '../ops/mutations.js';
import { validProgram } from '../ops/starts.js';

const OPS = implementedOps();
/** Refusing is what these are for. */
const NEVER_ANSWER = ['Abort', 'Placeholder', 'PlaceholderV2'];

export const weight = 6;
export const quickCases = 2 * OPS.length;

/** The first seed of each op leaves its call valid. */
export function drawCase(seed) {
  const random = seededRandom(seed);
  const program = validProgram(OPS[seed % OPS.length], random);
  const isValid = seed < OPS.length;
  if (!isValid) mutate(program, random);
  return { program, random, isValid };
}

export async function runCase(seed) {
  const { program, random, isValid } = drawCase(seed);
  try {
    const refusal = (isValid ? tryOnce : examine)(program, random);
    if (refusal && isValid && refusal.code !== 'DEADLINE_EXCEEDED' && !NEVER_ANSWER.includes(program.op))
      throw new Error(`a valid call is refused, so its cases would test little: ${refusal.message}`);
    return refusal ? `refused: ${refusal.code}` : 'answered';
  } catch (error) {
    throw new Error(`${program.op}: ${error.message}\n${program}`, { cause: error.cause ?? error });
  }
}
