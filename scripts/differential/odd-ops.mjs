// Asks real TensorFlow about the fuzzer's spoiled calls that Millrace answers, to find answers that should be refusals.
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Tensor } from '../../dist/index.js';
import { attrKindOf, isListAttr } from '../../dist/proto/op-def.js';
import { isOrdinary, isRepeatable, LOOSELY, runsEagerly } from '../../tests/fuzz/ops/case.js';
import { attempt } from '../../tests/fuzz/ops/checks.js';
import { fetched, interpret } from '../../tests/fuzz/ops/program.js';
import { scratchFolder } from '../../tests/fuzz/ops/scratch.js';
import { isOpaque } from '../../tests/fuzz/ops/values.js';
import { runKernels, usesFiles } from '../../tests/fuzz/ops/ways.js';
import { drawCase } from '../../tests/fuzz/targets/ops.js';
import { tensorDifference } from '../../tests/support/compare.js';
import { decodeTensor } from '../../tests/support/op-cases.js';

const USAGE = `Usage: TF_PYTHON=... node scripts/differential/odd-ops.mjs [--seed N] [--count N] [--ops PATTERN]

TF_PYTHON  a Python that has TensorFlow 2.19
--seed     the first seed of the fuzzer's ops target; a fresh one is drawn otherwise
--count    how many seeds to try (10000)
--ops      a regular expression for the ops to keep`;
const MAX_OUTPUT_SIZE = 20_000;
/** Functions and tensor attrs are not sent, and TensorFlow keeps stacks and tensor arrays only in a graph. */
const LEFT_OUT = /^(Const|Print|Stack|TensorArray|ImageSummary)|If$|Case$|While$|Call$|^For$|SymbolicGradient/;
const NO_KERNEL = /Could not find device for node|No registered .* OpKernel|No OpKernel|only supports|Wrong types for/;
/** TensorFlow cannot hold the number, or NumPy the shape. */
const TOO_LARGE = /out of range for an int32|is too large|Failed to create numpy array/;
/** The order of a table, a sign, the bytes of a compressed file, or memory that TensorFlow leaves unset. */
const UNSPECIFIED = /LookupTableExport|Svd|SelfAdjointEig|Encode(Png|Jpeg)|FakeParam|^Empty$|BlockLSTM|FusedBatchNorm/;

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: String(randomInt(1e9)) },
    count: { type: 'string', default: '10000' },
    ops: { type: 'string', default: '' },
    help: { type: 'boolean' },
  },
});
if (options.help || !process.env.TF_PYTHON) {
  console.error(USAGE);
  process.exit(options.help ? 0 : 2);
}

const base64 = (data) => Buffer.from(data).toString('base64');

function encodeTensor(tensor) {
  const { dtype, shape } = tensor;
  return { dtype, shape, data: dtype === 'string' ? tensor.bytes().map(base64) : base64(tensor.bytes()) };
}

function encodeAttr(def, value, seed) {
  const kind = attrKindOf(def);
  const encode = (item) => {
    if (kind === 'string') return base64(def.name === 'shared_name' ? `${item}_${seed}` : item);
    return kind === 'int' || kind === 'float' ? String(item) : item;
  };
  return [def.name, kind, isListAttr(def), isListAttr(def) ? value.map(encode) : encode(value)];
}

/** `answers` holds Millrace's outputs of each step. */
function encodeProgram(program, answers, seed) {
  const steps = [];
  const apply = (step, inputs, attrs) => {
    steps.push({
      op: step.op,
      inputs: inputs.map((input) => (input instanceof Tensor ? encodeTensor(input) : input)),
      attrs: step.def.attrs.map((def) => encodeAttr(def, def.name in attrs ? attrs[def.name] : def.default, seed)),
      outputs: answers.get(step).length,
    });
    return answers.get(step).map(({ dtype }, index) => ({ step: steps.length - 1, index, dtype }));
  };
  const fetches = fetched(interpret(program, apply)).filter(({ dtype }) => !isOpaque(dtype));
  return JSON.stringify({ steps, fetches });
}

function answeredCase(seed) {
  const { program } = drawCase(seed);
  const inputs = program.slots().map(({ list, at }) => list[at]);
  if (!new RegExp(options.ops).test(program.op) || inputs.some(({ dtype }) => isOpaque(dtype))) return [];
  if (usesFiles(program) || !program.steps.every((step) => runsEagerly(step) && !LEFT_OUT.test(step.op))) return [];
  const { answer } = attempt('in kernels', () => runKernels(program));
  if (!answer || [...answer.values()].flat().some(({ size }) => size > MAX_OUTPUT_SIZE)) return [];
  const outputs = fetched(answer).filter(({ dtype }) => !isOpaque(dtype));
  const hasValues =
    isRepeatable(program) && !program.steps.some(({ op }) => UNSPECIFIED.test(op)) && inputs.every(isOrdinary);
  return [{ seed, program, outputs, hasValues, line: encodeProgram(program, answer, seed) }];
}

/** A verdict, and for a disagreement its details. */
function judge({ outputs, hasValues }, theirs) {
  if (theirs.skipped) return [`no answer: ${theirs.skipped}`];
  if (theirs.error === 'UnimplementedError' || NO_KERNEL.test(theirs.message)) return ['no answer: no kernel'];
  if (TOO_LARGE.test(theirs.message)) return ['no answer: too large'];
  if (theirs.error) return ['TensorFlow refuses', theirs.message.replace(/^\{\{.*?\}\} /, '').split('\n')[0]];
  for (const [i, ours] of outputs.entries()) {
    const { shape } = theirs.outputs[i];
    if (String(shape) !== String(ours.shape))
      return ['shapes differ', `output ${i}: got [${ours.shape}], want [${shape}]`];
    const difference =
      hasValues && isOrdinary(ours) && tensorDifference(ours, decodeTensor(theirs.outputs[i]), LOOSELY);
    if (difference) return ['values differ', `output ${i}: ${difference}`];
  }
  return ['agree'];
}

console.log(`Seed ${options.seed}`);
const cases = Array.from({ length: Number(options.count) }, (_, i) => answeredCase(Number(options.seed) + i)).flat();
const [programs, answers] = ['programs', 'answers'].map((name) => join(scratchFolder(), name));
writeFileSync(programs, cases.map(({ line }) => `${line}\n`).join(''));
const script = fileURLToPath(new URL('answer_programs.py', import.meta.url));
execFileSync(process.env.TF_PYTHON, [script, programs, answers], { stdio: 'pipe', maxBuffer: Infinity });

const counts = {};
const shown = new Set();
for (const [i, line] of readFileSync(answers, 'utf8').split('\n').slice(0, cases.length).entries()) {
  const { seed, program } = cases[i];
  const [verdict, details] = judge(cases[i], JSON.parse(line));
  counts[verdict] = (counts[verdict] ?? 0) + 1;
  const kind = `${program.op} ${verdict} ${verdict === 'TensorFlow refuses' ? details.replace(/\[.*|[-\d]+/g, '') : ''}`;
  if (!details || shown.has(kind)) continue;
  shown.add(kind);
  console.log(`${program.op}, seed ${seed}: ${verdict}: ${details}\n${program}\n`);
}
console.table(counts);
