// Ways to spoil a valid program. Some change one input or attr. Others change a size or a dtype wherever it stands, so
// that the inputs still agree with each other and the case gets past an op's first checks.
import { DTYPES, isInteger } from '../../../dist/core/dtype.js';
import { Tensor } from '../../../dist/index.js';
import { attrKindOf, isListAttr } from '../../../dist/proto/op-def.js';
import { oddFunction } from './functions.js';
import { isList, Program } from './program.js';
import { list, table, tensorArray, variable } from './state-recipes.js';
import * as values from './values.js';

const { itemsOf, oddInteger, oddShape, tensorFrom } = values;
/** Changing these would let one case meet another's resources. */
const FIXED_ATTRS = ['shared_name', 'container'];

const someStep = (program, random) => (random.chance(0.75) ? program.subject : random.pick(program.steps));

function change({ list, at }, { dtype = list[at].dtype, shape = list[at].shape, items = itemsOf(list[at]) }) {
  list[at] = tensorFrom(dtype, shape, items) ?? list[at];
}

function changeOneInput(program, random, mutate) {
  const slot = random.pick(program.slots([someStep(program, random)]));
  if (slot) change(slot, mutate(slot.list[slot.at]));
}

const reshapeInput = (program, random) =>
  changeOneInput(program, random, ({ shape }) => ({ shape: oddShape(random, shape) }));

const spoilElements = (program, random) =>
  changeOneInput(program, random, (input) => {
    const items = itemsOf(input);
    const at = random.int(0, items.length - 1);
    if (!items.length) return {};
    if (random.chance(0.1)) return { items: random.shuffled(items) };
    const item = values.oddItem(random, input.dtype, items[at]);
    return { items: random.chance(0.25) ? [item] : items.with(at, item) };
  });

/** Gives every dimension of one size another, and perhaps every integer that states that size too. */
function replaceSize(program, random, size) {
  const slots = program.slots();
  const old = random.pick(slots.flatMap(({ list, at }) => list[at].shape));
  const swap = (n) => (Number(n) === old ? size : n);
  const isStatedToo = random.chance(0.5);
  for (const slot of slots) {
    const input = slot.list[slot.at];
    const statesSizes = isStatedToo && isInteger(input.dtype) && input.shape.length < 2 && input.size < 7;
    if (statesSizes) change(slot, { items: itemsOf(input).map(swap) });
    else if (input.shape.includes(old)) change(slot, { shape: input.shape.map(swap) });
  }
  for (const { attrs } of program.steps)
    for (const name of ['shape', 'value_shape']) if (Array.isArray(attrs[name])) attrs[name] = attrs[name].map(swap);
}

const resize = (program, random) => replaceSize(program, random, values.oddDimension(random));

/** Tensors with no elements and huge dimensions cost nothing to make. */
function hollow(program, random) {
  replaceSize(program, random, 0);
  for (let n = random.int(1, 2); n--;) replaceSize(program, random, values.hugeDimension(random));
}

/** Large enough that work which grows faster than its input meets the deadline. */
function inflate(program, random) {
  for (let n = random.int(1, 3); n--;) replaceSize(program, random, random.pick([128, 1000, 4096]));
}

function retype(program, random) {
  const { def, args, attrs } = program.subject;
  const attr = random.pick(def.attrs.filter((candidate) => attrKindOf(candidate) === 'type'));
  if (!attr) return;
  const given = args[def.inputs.findIndex((arg) => (arg.typeAttr ?? arg.typeListAttr) === attr.name)]?.[0];
  const old = given?.dtype ?? [attrs[attr.name] ?? attr.default ?? 'float32'].flat()[0];
  const dtype = random.pick(attr.allowed ?? DTYPES);
  const swap = (value) => (Array.isArray(value) ? value.map(swap) : value === old ? dtype : value);
  const steps = random.chance(0.85) ? program.steps : [program.subject];
  for (const slot of program.slots(steps)) {
    const isOther = slot.step === program.subject && (slot.arg.typeAttr ?? slot.arg.typeListAttr) !== attr.name;
    if (!slot.arg.type && !isOther && slot.list[slot.at].dtype === old) change(slot, { dtype });
  }
  for (const step of steps) {
    if (step === program.subject)
      step.attrs[attr.name] = isListAttr(attr) ? swap(attrs[attr.name] ?? attr.default ?? []) : dtype;
    else for (const name of Object.keys(step.attrs)) step.attrs[name] = swap(step.attrs[name]);
  }
}

function oddAttrItem(random, attr, old) {
  if (attr.allowed) return random.pick(attr.allowed);
  const oddSize = (size) => (random.chance(0.2) ? random.pick([-1, values.hugeDimension(random)]) : size);
  return {
    int: () => oddInteger(random, values.asBigInt(old ?? 0)),
    float: () => values.oddFloat(random),
    bool: () => !old,
    type: () => random.pick(DTYPES),
    string: () => Buffer.from(values.oddBytes(random, Buffer.from(old ?? ''))).toString(),
    shape: () => (random.chance(0.15) ? null : oddShape(random, (old ?? [2]).map(Math.abs)).map(oddSize)),
    tensor: () => tensorFrom(random.pick([old.dtype, 'int32']), oddShape(random, old.shape), itemsOf(old)) ?? old,
    func: () => oddFunction(random),
  }[attrKindOf(attr)]();
}

function spoilAttr(program, random) {
  const { def, attrs } = someStep(program, random);
  const implied = def.inputs.flatMap((arg) => [arg.typeAttr, arg.numberAttr, arg.typeListAttr]);
  const attr = random.pick(def.attrs.filter(({ name }) => !implied.includes(name) && !FIXED_ATTRS.includes(name)));
  if (!attr) return spoilElements(program, random);
  const old = Object.hasOwn(attrs, attr.name) ? attrs[attr.name] : attr.default;
  if (!isListAttr(attr)) attrs[attr.name] = oddAttrItem(random, attr, old);
  else {
    const at = random.int(0, Math.max(0, old.length - 1));
    const item = oddAttrItem(random, attr, old[at]);
    const changed = old.toSpliced(at, 1, item);
    const inner = old.map((kept, i) => (i && i < old.length - 1 ? item : kept));
    attrs[attr.name] = random.pick([changed, changed, changed, inner, [], old.toSpliced(at, 1), [...old, item]]);
  }
}

/** Lengthens or shortens a list of inputs, and the lists that must be as long. */
function relist(program, random) {
  const { def, args } = program.subject;
  const chosen = random.pick(def.inputs.filter(isList));
  if (!chosen) return reshapeInput(program, random);
  const length = random.pick([0, 1, 2, 3, 5, 40]);
  def.inputs.forEach((arg, i) => {
    if (arg !== chosen && !(arg.numberAttr && arg.numberAttr === chosen.numberAttr)) return;
    const old = args[i].length ? args[i] : [tensorFrom(arg.type ?? 'int64', [2], [0, 1])];
    args[i] = Array.from({ length }, (_, at) => old[at % old.length]);
  });
}

const MAKERS = [
  (made, random) =>
    variable(made, tensorFrom(random.pick(DTYPES), oddShape(random, [3, 2]), [1, 2]) ?? values.floats()),
  (made, random) => variable(made, tensorFrom(random.pick(DTYPES), [2], [1, 2]), true),
  (made) => made.add('VarHandleOp', [], { dtype: 'float32', shape: null, shared_name: 'unset' })[0],
  (made) => made.add('VariableV2', [], { dtype: 'float32', shape: [3, 2] })[0],
  (made, random) => table(made, random.pick(['HashTableV2', 'MutableDenseHashTableV2', 'MutableHashTable'])).handle,
  (made, random) => tensorArray(made, random.pick(['V2', 'V3']), random.chance(0.5)),
  (made) => made.add('StackV2', [values.int32(1)], { elem_type: 'float32' })[0],
  list,
  (_, random) => tensorFrom(random.pick(['variant', 'resource']), random.pick([[], [], [0], [2]]), [random.int(0, 5)]),
];

/** Puts another kind of resource or variant, or another of the op's own inputs, in an input's place. */
function substitute(program, random) {
  const { subject, steps } = program;
  const isMade = (input) => !(input instanceof Tensor);
  const lists = subject.args.filter((inputs) => inputs.length);
  const inputs = random.pick(lists.some((arg) => arg.some(isMade)) ? lists.filter((arg) => arg.some(isMade)) : lists);
  if (!inputs) return;
  const at = random.int(0, inputs.length - 1);
  if (!isMade(inputs[at]) || random.chance(0.15)) {
    inputs[at] = random.pick(lists.flat().filter(({ dtype }) => isMade(inputs[at]) || dtype === inputs[at].dtype));
    return;
  }
  const made = new Program();
  inputs[at] = random.pick(MAKERS)(made, random);
  for (const { attrs } of made.steps) if (attrs.shared_name) attrs.shared_name += `_${steps.length}`;
  steps.splice(steps.indexOf(subject), 0, ...made.steps);
}

/** Does a step twice, or not at all: a read after a close, a second write, a variable with no value. */
function reorder(program, random) {
  const { steps, subject } = program;
  if (steps.length < 2) return spoilElements(program, random);
  const at = random.int(0, steps.length - 1);
  const step = steps[at];
  const isNeeded = step === subject || steps.some(({ args }) => args.flat().some((input) => input.step === step));
  if (!isNeeded && random.chance(0.5)) steps.splice(at, 1);
  else
    steps.splice(random.int(at + 1, steps.length), 0, {
      ...step,
      args: step.args.map((arg) => [...arg]),
      attrs: { ...step.attrs },
    });
}

export const MUTATIONS = [
  [4, reshapeInput],
  [6, spoilElements],
  [5, spoilAttr],
  [3, resize],
  [2, hollow],
  [3, retype],
  [1, relist],
  [1, substitute],
  [1, reorder],
  [0.25, inflate],
].flatMap(([weight, mutation]) => new Array(4 * weight).fill(mutation));

export function mutate(program, random) {
  for (let n = random.pick([1, 1, 1, 2, 2, 3, 5]); n--;) random.pick(MUTATIONS)(program, random);
}
