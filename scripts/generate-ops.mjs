// Writes the types of `ops` from the signatures of the ops that dist/ implements.
//   node scripts/generate-ops.mjs [--check]
import { readFileSync, writeFileSync } from 'node:fs';
import { camelCase, lowerLeading } from '../dist/eager/op-names.js';
import { eagerOpNames } from '../dist/eager/ops.js';
import { findOpDef } from '../dist/kernel/registry.js';
import { attrKindOf, isListAttr } from '../dist/proto/op-def.js';

const TARGET = new URL('../src/eager/generated/ops.ts', import.meta.url);
const RESERVED = new Set(['attrs', 'case', 'class', 'default', 'function', 'in', 'new', 'switch', 'this', 'var']);

const quoted = (text) => `'${text.replace(/['\\]/g, '\\$&')}'`;
const union = (values) => values.map(quoted).join(' | ');
const isList = (arg) => Boolean(arg.numberAttr ?? arg.typeListAttr);
const typeParameter = (name) => camelCase(name).replace(/^./, (letter) => letter.toUpperCase());

function parameterName({ name }) {
  const camel = camelCase(name);
  return RESERVED.has(camel) ? `${camel}_` : camel;
}

function showDefault(value, attr) {
  if (Array.isArray(value)) return `[${value.map((item) => showDefault(item, attr)).join(', ')}]`;
  if (typeof value === 'string') return JSON.stringify(value).replaceAll('*/', '*\\/');
  if (value?.dtype) return JSON.stringify(value);
  if (typeof value === 'number' && attrKindOf(attr) === 'float') return String(Number(value.toPrecision(7)));
  return value?.name ?? String(value);
}

function attrType(attr) {
  const allowed = attr.allowed && union(attr.allowed);
  const item = {
    string: allowed ?? 'string | Uint8Array',
    int: attr.exact ? 'number | bigint' : 'number',
    float: 'number',
    bool: 'boolean',
    type: allowed ?? 'DType',
    shape: 'PartialShape',
    tensor: 'Tensor',
    func: 'GraphFunction',
  }[attrKindOf(attr)];
  return isListAttr(attr) ? `readonly ${item.includes(' ') ? `(${item})` : item}[]` : item;
}

function describeArg(arg) {
  const dtype = arg.type ?? (arg.typeAttr && typeParameter(arg.typeAttr));
  if (!dtype) return 'a list of tensors';
  return isList(arg) ? `a list of ${dtype}` : dtype;
}

function declare(def) {
  const inferred = new Set(def.inputs.flatMap((arg) => [arg.typeAttr, arg.numberAttr, arg.typeListAttr]));
  const settable = def.attrs.filter(({ name }) => !inferred.has(name));
  // A list that may be empty cannot always tell its dtype.
  const mayBeUntold = ({ name }) =>
    def.inputs
      .filter((arg) => arg.typeAttr === name)
      .every((arg) => arg.numberAttr && !attrNamed(arg.numberAttr).minimum);
  const attrNamed = (name) => def.attrs.find((attr) => attr.name === name);
  const optional = def.attrs.filter((attr) => attr.type === 'type' && inferred.has(attr.name) && mayBeUntold(attr));
  const generic = def.attrs.filter(({ name }) => def.outputs.some((arg) => arg.typeAttr === name));

  const typeParameters = generic.map((attr) => {
    const bound = inferred.has(attr.name) ? 'DType' : attrType(attr);
    const fallback = attr.default && !inferred.has(attr.name) ? quoted(attr.default) : bound;
    return `${typeParameter(attr.name)} extends ${bound} = ${fallback}`;
  });
  const parameters = def.inputs.map((arg) => {
    const input = generic.includes(attrNamed(arg.typeAttr)) ? `Input<${typeParameter(arg.typeAttr)}>` : 'Input';
    return `${parameterName(arg)}: ${isList(arg) ? `readonly ${input}[]` : input}`;
  });
  const isRequired = (attr) => attr.default === undefined && !optional.includes(attr);
  const fields = [...settable, ...optional].map((attr) => {
    const type = generic.includes(attr) ? typeParameter(attr.name) : attrType(attr);
    return `${camelCase(attr.name)}${isRequired(attr) ? '' : '?'}: ${type}`;
  });
  if (fields.length) parameters.push(`attrs${settable.some(isRequired) ? '' : '?'}: { ${fields.join('; ')} }`);

  const outputType = (arg) => {
    // Without `NoInfer`, a result would take whatever dtype it is assigned to.
    const dtype = arg.type ? quoted(arg.type) : arg.typeAttr && `NoInfer<${typeParameter(arg.typeAttr)}>`;
    return `Tensor${dtype ? `<${dtype}>` : ''}${isList(arg) ? '[]' : ''}`;
  };
  const named = `{ ${def.outputs.map((arg) => `${camelCase(arg.name)}: ${outputType(arg)}`).join('; ')} }`;
  const result = def.outputs.length > 1 ? named : (def.outputs.map(outputType)[0] ?? 'void');

  const restricted = def.attrs.filter((attr) => attr.type === 'type' && inferred.has(attr.name) && attr.allowed);
  const comment = [
    `[tf.raw_ops.${def.name}](https://www.tensorflow.org/api_docs/python/tf/raw_ops/${def.name})`,
    ...restricted.map(({ name, allowed }) => `- ${typeParameter(name)}: ${allowed.join(', ')}`),
    ...def.inputs.map((arg) => `@param ${parameterName(arg)} ${describeArg(arg)}`),
    ...settable.map((attr) => {
      const fallback = attr.default === undefined ? 'required' : `by default ${showDefault(attr.default, attr)}`;
      return `@param attrs.${camelCase(attr.name)} ${attr.type}, ${fallback}`;
    }),
  ];
  const generics = typeParameters.length ? `<${typeParameters.join(', ')}>` : '';
  return [
    '  /**',
    ...comment.map((line) => `   * ${line}`),
    '   */',
    `  ${lowerLeading(def.name)}${generics}(${parameters.join(', ')}): ${result};`,
  ];
}

function requireDistinct(names, what) {
  const repeated = names.find((name, i) => names.indexOf(name) !== i);
  if (repeated) throw new Error(`two ${what} are both spelt ${repeated}`);
}

const defs = eagerOpNames().map(findOpDef);
requireDistinct(
  defs.map((def) => lowerLeading(def.name)),
  'ops',
);
for (const def of defs)
  requireDistinct(
    def.attrs.map((attr) => camelCase(attr.name)),
    `attrs of ${def.name}`,
  );

const source = [
  '// Generated by scripts/generate-ops.mjs. Do not edit.',
  "import type { DType } from '../../core/dtype.js';",
  "import type { PartialShape } from '../../core/shape.js';",
  "import type { Tensor } from '../../core/tensor.js';",
  "import type { GraphFunction } from '../../graph/to-function.js';",
  "import type { Input } from '../execute.js';",
  '',
  'export interface Ops {',
  ...defs.flatMap(declare),
  '}',
  '',
].join('\n');

if (!process.argv.includes('--check')) {
  writeFileSync(TARGET, source);
} else if (readFileSync(TARGET, 'utf8').replaceAll('\r\n', '\n') !== source) {
  console.error('The types of `ops` are out of date: run `npm run generate`.');
  process.exitCode = 1;
}
