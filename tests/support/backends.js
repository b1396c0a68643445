import { availableBackends, openBackend } from '../../dist/codegen/backends.js';

const { MILLRACE_TEST_BACKEND: named } = process.env;

/** The back ends that the property tests run on: all there are, unless `MILLRACE_TEST_BACKEND` names one. */
export const TESTED_BACKENDS = named ? [named] : availableBackends();

/** A back end whose first step is shared already, where a short test would else run on one thread. */
export function openWithWorkers(name, threads) {
  const backend = openBackend(name, threads);
  backend.settle();
  return backend;
}
