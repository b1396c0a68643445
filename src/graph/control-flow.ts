/** What the executor does with one of the ops of TensorFlow 1's control flow. */
export type FlowRole = 'switch' | 'merge' | 'enter' | 'exit' | 'next' | 'trigger';

const ROLES = new Map<string, FlowRole>([
  ['Switch', 'switch'],
  ['RefSwitch', 'switch'],
  ['_SwitchN', 'switch'],
  ['Merge', 'merge'],
  ['RefMerge', 'merge'],
  ['Enter', 'enter'],
  ['RefEnter', 'enter'],
  ['Exit', 'exit'],
  ['RefExit', 'exit'],
  ['NextIteration', 'next'],
  ['RefNextIteration', 'next'],
  ['ControlTrigger', 'trigger'],
]);

/** Undefined for an ordinary op. */
export const flowRoleOf = (type: string): FlowRole | undefined => ROLES.get(type);

/** An edge from such an op closes a loop, and is the only kind that may point backwards. */
export const isNextIteration = (type: string): boolean => ROLES.get(type) === 'next';

/** Such an op has no value but the one that is fed. */
export const isPlaceholder = (type: string): boolean => type === 'Placeholder' || type === 'PlaceholderV2';
