// Compiles src/ into dist/ as `tsc` does, except that arrays are indexed: see index-arrays.mjs.
import ts from 'typescript';
import { indexArrays } from './index-arrays.mjs';

const { fileNames, options, errors } = ts.getParsedCommandLineOfConfigFile('tsconfig.json', {}, ts.sys);
const host = ts.createCompilerHost(options);
const program = ts.createProgram({ rootNames: fileNames, options, host, configFileParsingDiagnostics: errors });
const faults = [...ts.getPreEmitDiagnostics(program)];
const transformers = { before: [indexArrays(program.getTypeChecker())] };
faults.push(...program.emit(undefined, undefined, undefined, false, transformers).diagnostics);
process.stdout.write(ts.formatDiagnostics(faults, host));
process.exitCode = faults.length ? 1 : 0;
