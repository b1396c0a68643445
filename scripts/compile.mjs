// Compiles src/ into dist/ as `tsc` does, but for four changes, which shorten a first call.
import ts from 'typescript';
import { callArrayMethods } from './call-array-methods.mjs';
import { indexArrays } from './index-arrays.mjs';
import { keepApart } from './keep-apart.mjs';
import { plainMembers } from './plain-members.mjs';

const { fileNames, options, errors } = ts.getParsedCommandLineOfConfigFile('tsconfig.json', {}, ts.sys);
const host = ts.createCompilerHost(options);
const program = ts.createProgram({ rootNames: fileNames, options, host, configFileParsingDiagnostics: errors });
const faults = [...ts.getPreEmitDiagnostics(program)];
const transformers = {
  before: [indexArrays, callArrayMethods, plainMembers, keepApart].map((transformer) =>
    transformer(program.getTypeChecker()),
  ),
};
faults.push(...program.emit(undefined, undefined, undefined, false, transformers).diagnostics);
process.stdout.write(ts.formatDiagnostics(faults, host));
process.exitCode = faults.length ? 1 : 0;
