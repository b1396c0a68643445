import { availableBackends } from '../../dist/codegen/backends.js';

const { MILLRACE_TEST_BACKEND: named } = process.env;

/** The back ends that the property tests run on: all there are, unless `MILLRACE_TEST_BACKEND` names one. */
export const TESTED_BACKENDS = named ? [named] : availableBackends();
