// Times one case on ONNX Runtime, which is installed in the folder ORT_DIR. Its first answer is checked.
// Each line of input is {"seconds"}, answered by {"ms"} or {"error"}.
//   node bench/engines/onnxruntime.mjs CASE_DIR THREADS onnxruntime-node|onnxruntime-web
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { readNpz } from 'millrace/io';
import { checkAnswer, readCase } from '../support/cases.mjs';
import { median } from '../support/timing.mjs';

const [folder, threads, library] = process.argv.slice(2);
const ort = createRequire(resolve(process.env.ORT_DIR, 'index.js'))(library);
if (library === 'onnxruntime-web') ort.env.wasm.numThreads = Number(threads);

async function timeRuns(session, feeds, ms) {
  const times = [];
  for (const end = performance.now() + ms; times.length < 5 || performance.now() < end;) {
    const start = performance.now();
    await session.run(feeds);
    times.push(performance.now() - start);
  }
  return times;
}

async function prepare() {
  const [run] = readCase(folder).runs;
  const inputs = Object.entries(await readNpz(join(folder, run.inputs)));
  const feeds = Object.fromEntries(inputs.map(([name, x]) => [name, new ort.Tensor(x.dtype, x.data(), x.shape)]));
  const options = { intraOpNumThreads: Number(threads), logSeverityLevel: 3 };
  const session = await ort.InferenceSession.create(readFileSync(join(folder, 'model.onnx')), options);
  const answer = await session.run(feeds);
  await checkAnswer((name) => answer[name].data, folder, run);
  return { session, feeds };
}

let prepared;

async function measure(seconds) {
  const { session, feeds } = await (prepared ??= prepare());
  await timeRuns(session, feeds, (1000 * seconds) / 3);
  return { ms: median(await timeRuns(session, feeds, 1000 * seconds)) };
}

for await (const line of createInterface(process.stdin))
  console.log(JSON.stringify(await measure(JSON.parse(line).seconds).catch((error) => ({ error: error.message }))));
// The workers of the web build would keep the process alive.
process.exit();
