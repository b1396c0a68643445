// Damages a protobuf message field by field, so that it still decodes. Names and ids that are copied from one field to
// another make cycles, recursion and references to the wrong kind of thing.
import { clone, create, fromBinary, ScalarType, toBinary } from '@bufbuild/protobuf';
import { reflect } from '@bufbuild/protobuf/reflect';
import { schemaOf } from '../../../dist/proto/codec.js';
import { fewTimes, mutateBytes, mutateContent, mutateText, ODD_NAMES } from './mutate-bytes.js';

const NARROW_EDGES = [0, 1, -1, -2, 2, 3, 7, 100, 65536, 2 ** 24, 2 ** 31 - 1, -(2 ** 31)];
const WIDE_EDGES = [...NARROW_EDGES, 2 ** 31, 2 ** 32, 2 ** 53, 2n ** 63n - 1n, -(2n ** 63n)].map(BigInt);
const UNSIGNED = [ScalarType.UINT32, ScalarType.FIXED32, ScalarType.UINT64, ScalarType.FIXED64];

const valuesIn = (message, field) => {
  const value = message.get(field);
  return ['list', 'map'].includes(field.fieldKind) ? [...value.values()] : [value];
};

/** For each field that is set anywhere, the messages that have it. */
function holdersIn(root) {
  const holders = new Map();
  for (const pending = [root]; pending.length;) {
    const message = pending.pop();
    for (const field of message.fields.filter((one) => message.isSet(one))) {
      if (!holders.has(field)) holders.set(field, []);
      holders.get(field).push(message);
      if (field.message) pending.push(...valuesIn(message, field).filter((value) => value.desc));
    }
  }
  return holders;
}

class Mutator {
  constructor(root, random) {
    this.random = random;
    this.holders = holdersIn(root);
    this.fields = [...this.holders.keys()];
  }

  /** A value that one of `fields` has somewhere. */
  #borrow(fields) {
    const field = this.random.pick(fields.filter((one) => this.holders.has(one)));
    return field && this.random.pick(valuesIn(this.random.pick(this.holders.get(field)), field));
  }

  #text(field, old, owner) {
    const { random } = this;
    const names = this.fields.filter(({ scalar, name }) => scalar === ScalarType.STRING && /name|op/.test(name));
    const own = owner.message.name ?? old;
    return (
      random.pick([
        () => this.#borrow([field]),
        () => this.#borrow([field]),
        () => this.#borrow([field]),
        () => this.#borrow(names),
        () => random.pick([own, `^${own}`, `^${old.split(':')[0]}`, `${old}:1`, old.replace(/\d+$/, '7')]),
        () => random.pick(ODD_NAMES),
        () => mutateText(old, random).toWellFormed(),
      ])() ?? ''
    );
  }

  #value(field, old, owner) {
    const { random } = this;
    if (field.message) {
      const other = random.chance(0.8) && this.#borrow(this.fields.filter(({ message }) => message === field.message));
      return reflect(field.message, other ? clone(field.message, other.message) : create(field.message));
    }
    if (field.enum) return random.chance(0.9) ? random.pick(field.enum.values).number : random.pick(NARROW_EDGES);
    const { scalar } = field;
    if (scalar === ScalarType.STRING) return this.#text(field, old ?? '', owner);
    if (scalar === ScalarType.BOOL) return !old;
    if (scalar === ScalarType.BYTES)
      return (random.chance(0.3) && this.#borrow([field])) || mutateContent(old ?? new Uint8Array(), random);
    if (scalar === ScalarType.FLOAT || scalar === ScalarType.DOUBLE) return random.pick([0, -1, NaN, Infinity, 1e30]);
    const isWide = /64/.test(ScalarType[scalar]);
    const near = (Number(old ?? 0) % 2 ** 30) + random.pick([-1, 1]);
    const number = random.pick([near, random.int(0, 30), random.pick(isWide ? WIDE_EDGES : NARROW_EDGES)]);
    if (!isWide) return UNSIGNED.includes(scalar) ? number >>> 0 : number;
    return UNSIGNED.includes(scalar) ? BigInt.asUintN(64, BigInt(number)) : BigInt(number);
  }

  #changeList(owner, field) {
    const { random } = this;
    const items = [...owner.get(field)];
    const at = random.int(0, Math.max(0, items.length - 1));
    const kind = items.length
      ? random.pick(['replace', 'replace', 'replace', 'drop', 'repeat', 'add', 'shuffle'])
      : 'add';
    if (kind === 'drop') items.splice(at, 1);
    else if (kind === 'repeat') items.push(...new Array(random.pick([1, 1, field.message ? 3 : 300])).fill(items[at]));
    else if (kind !== 'shuffle') items.splice(at, kind === 'add' ? 0 : 1, this.#value(field, items[at], owner));
    owner.clear(field);
    for (const item of kind === 'shuffle' ? random.shuffled(items) : items) owner.get(field).add(item);
    return `${kind} ${at}`;
  }

  #changeMap(owner, field) {
    const { random } = this;
    const map = owner.get(field);
    const key = random.pick([...map.keys()]);
    const old = key === undefined ? undefined : map.get(key);
    if (old !== undefined && random.chance(0.4)) map.delete(key);
    const others = [
      ...random
        .pick(this.holders.get(field) ?? [owner])
        .get(field)
        .keys(),
    ];
    const odd = field.mapKey === ScalarType.STRING ? random.pick(ODD_NAMES) : random.int(0, 40);
    const added = random.pick([key, key, random.pick(others), odd]) ?? odd;
    if (random.chance(0.8)) {
      const value = added !== key && old !== undefined && random.chance(0.6) ? old : this.#value(field, old, owner);
      // Assigning to this key would set the object's prototype.
      if (added === '__proto__') defineOwn(owner.message[field.localName], added, value.message ?? value);
      else map.set(added, value);
    }
    return `${key} ${added}`.slice(0, 80);
  }

  /** Rare fields are as likely as common ones half of the time. Gives what it did. */
  mutate() {
    const { random, holders, fields } = this;
    if (!fields.length) return 'nothing';
    const common = fields.filter((one) =>
      /NodeDef|AttrValue|NameAttrList|FunctionDef$|ArgDef|TensorProto|Dim$/.test(one.parent.name),
    );
    let field = random.pick(common.length && random.chance(0.5) ? common : fields);
    const owner = random.pick(holders.get(field));
    if (random.chance(0.12)) field = random.pick(owner.fields);
    const label = `${field.parent.name}.${field.name} of ${owner.message.name}`;
    if (random.chance(0.12)) return (owner.clear(field), `${label}: cleared`);
    if (field.fieldKind === 'list') return `${label}: ${this.#changeList(owner, field)}`;
    if (field.fieldKind === 'map') return `${label}: ${this.#changeMap(owner, field)}`;
    const value = this.#value(field, owner.get(field), owner);
    owner.set(field, value);
    return `${label}: ${field.message ? 'replaced' : String(value).slice(0, 80)}`;
  }
}

const defineOwn = (object, key, value) =>
  Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });

export function mutatedMessage(name, bytes, { random, note }) {
  const schema = schemaOf(name);
  const message = fromBinary(schema, bytes);
  const mutator = new Mutator(reflect(schema, message, false), random);
  for (let count = fewTimes(random); count > 0; count--) note(mutator.mutate());
  return message;
}

/** Mostly by fields, and otherwise by bytes. */
export function mutateEncoded(name, bytes, tools) {
  if (tools.random.chance(0.12)) return mutateBytes(bytes, tools.random);
  return toBinary(schemaOf(name), mutatedMessage(name, bytes, tools));
}
