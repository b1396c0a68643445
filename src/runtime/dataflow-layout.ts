// What is fixed about a body that runs by dataflow: who waits for whom, and which loop each node is in.
import { invalidArgument } from '../core/status.js';
import type { Body, BodyNode } from '../graph/body.js';
import { flowRoleOf, type FlowRole } from '../graph/control-flow.js';
import { CONTROL, describeNode } from '../graph/names.js';
import { sourcesOf } from '../graph/order.js';
import { stepKindOf, type Step } from './frame.js';

/** One of TensorFlow's loop frames, or the body's top level. */
export interface Loop {
  readonly id: number;
  readonly name: string;
  readonly parent: Loop | undefined;
  readonly children: Map<string, Loop>;
  /** The steps that run in it. An `Enter` runs outside its loop, and an `Exit` inside. */
  readonly members: FlowStep[];
  readonly exits: FlowStep[];
  enterCount: number;
}

/** An edge, as its source sees it. */
export interface Link {
  /** The source's output, or `CONTROL`. */
  readonly output: number;
  readonly target: FlowStep;
  readonly slot: number;
}

export interface FlowStep extends Step {
  readonly id: number;
  /** A result is a step that only holds its input. */
  readonly role: FlowRole | 'result' | undefined;
  readonly loop: Loop;
  /** The loop in which its outputs arrive. */
  readonly outputLoop: Loop;
  readonly firstSlot: number;
  readonly inputCount: number;
  /** How many edges it waits for. To a `Merge`, all its data inputs are one. */
  readonly awaited: number;
  /** How many dead inputs make a `Merge` dead: those that do not come from the previous iteration. */
  readonly forwardInputs: number;
  readonly links: Link[];
}

const describeLoop = ({ parent, name }: Loop): string => (parent ? `in the loop '${name}'` : 'outside any loop');

export class DataflowLayout {
  readonly loops: Loop[] = [];
  readonly steps: FlowStep[] = [];
  readonly parameters: readonly FlowStep[];
  readonly results: readonly FlowStep[];
  /** The steps that wait for nothing. */
  readonly roots: readonly FlowStep[];
  slotCount = 0;
  readonly #stepOf = new Map<BodyNode, FlowStep>();

  constructor(readonly body: Body) {
    this.#addLoop('', undefined);
    this.parameters = body.parameters.map((node) => this.#addStep(node, undefined));
    const steps = body.nodes.map((node) => this.#addStep(node, flowRoleOf(node.op.type)));
    this.results = body.results.map((edge) => {
      const { outputLoop } = this.#stepOf.get(edge.node)!;
      const name = `${edge.node.name}:${edge.index}`;
      if (outputLoop.parent) throw invalidArgument(`'${name}' cannot be a result: it is ${describeLoop(outputLoop)}`);
      return this.#addStep({ name, op: edge.node.op, device: '', inputs: [edge], controlInputs: [] }, 'result');
    });
    for (const step of this.steps) this.#link(step);
    this.roots = steps.filter((step) => !step.awaited);
  }

  #addLoop(name: string, parent: Loop | undefined): Loop {
    const loop = { id: this.loops.length, name, parent, children: new Map(), members: [], exits: [], enterCount: 0 };
    this.loops.push(loop);
    parent?.children.set(name, loop);
    return loop;
  }

  #addStep(node: BodyNode, role: FlowStep['role']): FlowStep {
    const { inputs, controlInputs } = node;
    const earlier = sourcesOf(node).find((source) => this.#stepOf.has(source));
    const loop = earlier ? this.#stepOf.get(earlier)!.outputLoop : this.loops[0];
    const step: FlowStep = {
      node,
      kind: stepKindOf(node),
      body: this.body,
      id: this.steps.length,
      role,
      loop,
      outputLoop: this.#outputLoopOf(node, role, loop),
      firstSlot: this.slotCount,
      inputCount: inputs.length,
      awaited: controlInputs.length + (role === 'merge' ? 1 : inputs.length),
      forwardInputs: inputs.filter((edge) => flowRoleOf(edge.node.op.type) !== 'next').length,
      links: [],
    };
    this.slotCount += inputs.length;
    this.steps.push(step);
    this.#stepOf.set(node, step);
    loop.members.push(step);
    if (role === 'exit') loop.exits.push(step);
    if (role === 'enter') step.outputLoop.enterCount++;
    return step;
  }

  #outputLoopOf({ name, op }: BodyNode, role: FlowStep['role'], loop: Loop): Loop {
    if (role === 'enter') {
      const frameName = op.attrs.frame_name as string;
      return loop.children.get(frameName) ?? this.#addLoop(frameName, loop);
    }
    if (role !== 'exit' && role !== 'next') return loop;
    if (!loop.parent) throw invalidArgument(`${describeNode(name, op.type)} is outside any loop`);
    return role === 'exit' ? loop.parent : loop;
  }

  #link(target: FlowStep): void {
    const { node, loop, firstSlot } = target;
    const link = (source: BodyNode, output: number, slot: number): void => {
      const { outputLoop, links } = this.#stepOf.get(source)!;
      if (outputLoop !== loop) {
        throw invalidArgument(
          `${describeNode(node.name, node.op.type)} has inputs from different frames: ` +
            `'${source.name}' is ${describeLoop(outputLoop)}, and another is ${describeLoop(loop)}`,
        );
      }
      links.push({ output, target, slot });
    };
    node.inputs.forEach((edge, i) => link(edge.node, edge.index, firstSlot + i));
    for (const source of node.controlInputs) link(source, CONTROL, CONTROL);
  }
}
