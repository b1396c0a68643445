// `millrace types`: the TypeScript interface of a model's signatures.
import { formatShape } from '../core/shape.js';
import { signatureLayouts, type SignaturePort } from '../model/signature-def.js';
import { readModelSource } from '../model/source.js';
import { locateModel, requireSignatures, type ModelOptions } from './open.js';
import { propertyKey } from './text.js';

function objectType(ports: readonly SignaturePort[], type: string): string {
  if (!ports.length) return '    Record<string, never>';
  const members = ports.flatMap(({ key, spec, fallback }) => [
    `      /** Shape ${formatShape(spec.shape)}. */`,
    `      ${propertyKey(key)}${fallback ? '?' : ''}: tf.${type}<'${spec.dtype}'>;`,
  ]);
  return ['    {', ...members, '    }'].join('\n');
}

export async function types(path: string, options: ModelOptions): Promise<string> {
  const found = await locateModel(path, options);
  requireSignatures(found);
  const members = signatureLayouts(readModelSource(found, options.tags).metaGraph).flatMap(
    ({ name, inputs, outputs }) => [
      `  ${propertyKey(name)}: tf.Signature<`,
      `${objectType(inputs, 'TensorLike')},`,
      objectType(outputs, 'Tensor'),
      '  >;',
    ],
  );
  return [
    '// Written by `millrace types`, for `await tf.loadSavedModel<Signatures>(path)`.',
    "import type * as tf from 'millrace';",
    '',
    'export interface Signatures {',
    ...members,
    '}',
  ].join('\n');
}
