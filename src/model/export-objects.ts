// The Python objects that `tf.saved_model.load` builds from a SavedModel of traced functions.
import { recordOf } from '../core/records.js';
import { encodeMessage, type MessageInit } from '../proto/codec.js';
import { nodeNameOf, specToProto } from './export-graph.js';
import type { Export, ExportedResource, ExportedSignature, ExportedVariable, Port } from './export-graph.js';

type Kind = MessageInit<'SavedObject'>['kind'];
type Value = MessageInit<'StructuredValue'>;
type Children = readonly (readonly [name: string, id: number])[];

const userObject = (identifier: string): Kind => ({
  case: 'userObject',
  value: { identifier, version: { producer: 1, minConsumer: 1 } },
});

const tupleOf = (...values: Value[]): Value => ({ kind: { case: 'tupleValue', value: { values } } });

const specOf = ([name, spec]: Port): Value => ({
  kind: { case: 'tensorSpecValue', value: { name, ...specToProto(spec) } },
});

const dictOf = (ports: readonly Port[]): Value => ({
  kind: { case: 'dictValue', value: { fields: recordOf(ports.map((port) => [port[0], specOf(port)])) } },
});

/** An object's key in a checkpoint is the path by which the root reaches it. */
export const variableKeyOf = (index: number): string => `variables/${index}/.ATTRIBUTES/VARIABLE_VALUE`;

export class ExportObjects {
  readonly #nodes: { kind: Kind; children: Children; variable?: ExportedVariable }[] = [];
  readonly #ids = new Map<ExportedResource, number>();
  readonly #functions = recordOf<MessageInit<'SavedConcreteFunction'>>();

  constructor({ variables, tables, signatures }: Export) {
    const root = this.#add(userObject('_generic_user_object'));
    for (const variable of variables) {
      const { name, trainable, value } = variable;
      const kind: Kind = { case: 'variable', value: { name: nodeNameOf(name), trainable, ...specToProto(value) } };
      this.#ids.set(variable, this.#nodes.push({ kind, children: [], variable }) - 1);
    }
    for (const table of tables) {
      const id = this.#add({ case: 'resource', value: {} });
      this.#ids.set(table, id);
      this.#nodes[id].children = [
        [
          '_create_resource',
          this.#addFunction({ definition: table.create }, specOf(['', { dtype: 'resource', shape: [] }])),
        ],
        ['_initialize', this.#addFunction({ definition: table.initialize, captures: [table] }, tupleOf())],
      ];
    }
    const functions = signatures.map((item) => [item.name, this.#addFunction(item, dictOf(item.outputs))] as const);
    this.#nodes[root].children = [
      ['variables', this.#addList(variables)],
      ['trainable_variables', this.#addList(variables.filter(({ trainable }) => trainable))],
      ['tables', this.#addList(tables)],
      ['signatures', this.#add(userObject('signature_map'), functions)],
    ];
  }

  /** For `saved_model.pb`. */
  get savedObjectGraph(): MessageInit<'SavedObjectGraph'> {
    const nodes = this.#nodes.map(({ kind, children }) => ({ kind, children: referencesTo(children) }));
    return { nodes, concreteFunctions: this.#functions };
  }

  /** For the checkpoint: which key holds the value of which object. */
  get checkpointObjectGraph(): Uint8Array {
    const nodes = this.#nodes.map(({ children, variable }) => ({
      children: referencesTo(children.filter(([, id]) => this.#nodes[id].kind!.case !== 'bareConcreteFunction')),
      attributes: variable ? [{ name: 'VARIABLE_VALUE', fullName: variable.name, checkpointKey: variable.key }] : [],
    }));
    return encodeMessage('TrackableObjectGraph', { nodes });
  }

  #add(kind: Kind, children: Children = []): number {
    return this.#nodes.push({ kind, children }) - 1;
  }

  #addList(items: readonly ExportedResource[]): number {
    const children = items.map((item, i) => [String(i), this.#ids.get(item)!] as const);
    return this.#add(userObject('trackable_list_wrapper'), children);
  }

  #addFunction(
    { definition, inputs = [], captures = [] }: Partial<ExportedSignature> & Pick<ExportedSignature, 'definition'>,
    outputSignature: Value,
  ): number {
    this.#functions[definition.name] = {
      boundInputs: captures.map((item) => this.#ids.get(item)!),
      canonicalizedInputSignature: tupleOf(tupleOf(), dictOf(inputs)),
      outputSignature,
    };
    const value = {
      concreteFunctionName: definition.name,
      argumentKeywords: inputs.map(([key]) => key),
      allowedPositionalArguments: inputs.length === 1 ? 1n : 0n,
    };
    return this.#add({ case: 'bareConcreteFunction', value });
  }
}

const referencesTo = (children: Children): { localName: string; nodeId: number }[] =>
  children.map(([localName, nodeId]) => ({ localName, nodeId }));
