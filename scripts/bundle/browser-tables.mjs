// Cuts the tables generated from TensorFlow down to what a page can use.
import { create, createFileRegistry } from '@bufbuild/protobuf';
import { nestedTypes } from '@bufbuild/protobuf/reflect';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { quoted } from '../describe-file.mjs';
import { packOpTable } from '../pack-op-table.mjs';
import { isNodeOnly } from './browser-variants.mjs';

const LEFT_OUT = {
  otherHardware:
    /TPU|Tpu|Xla(?!DynamicUpdateSlice)|XLA|MKL|SparseCore|Dedup|Mkl|Cudnn|Risc|Minibatch|Prelinearize|CooTensor|GlobalIterId|GlobalCore|CheckPinned|^Mlir|^TfLite|^TopK(With)?Unique|^MakeUnique|KthOrder|StochasticCast/,
  clusters:
    /Collective|Nccl|DTensor|Rpc|feed|AllToAll|CrossReplica|ToMesh|Relayout|Heartbeat|DistributedSave|RemoteCall|^(Send|Recv|HostConst|Batch|Unbatch(Grad)?)$/,
  inputPipelines:
    /Dataset|Iterator|Queue|Reader|Accumulator|Stage|Barrier|^(Ordered)?Map|Aggregator|ThreadPool|MemoryCache|SeedGenerator|ompressElement|AtIndex|^(Dummy|Unstage|RecordInput|ComputeBatchSize|WindowOp|GetOptions)/,
  estimators: /Boosted|Sdca|^(KMC2|Kmeans|NearestNeighbors|Skipgram|NegTrain)/,
  quantized: /^Quantized|UniformQuantized|^Requantiz|^Uniform(Deq|Req|Q)uantize|ShrinkRange|Calibration/,
  withdrawn:
    /^Batch(Cholesky|I?FFT|Matrix|SelfAdjoint|Svd)|^(AdjustContrast|AudioSummary|BatchNormWithGlobalNormalizationGrad|MatrixExponential|RandomCrop|SelfAdjointEig|StatefulStandardNormal|TileGrad)$|^TensorArray(|Close|Concat|Gather|Grad|Pack|Read|Scatter|Size|Split|Unpack|Write)$/,
  tensorFlowsOwnTests:
    /Attr|Struct|Polymorphic|TypeList|KernelLabel|^(Foo|Sleep|Reserved|NIn|Two|Five|Test|Ref(In|Out)|(Int|Int64|Float|List)(In|Out)put)|^(A|B|Binary|Unary|None|Old|Simple|Restrict|OutT|Fact|ConstructionFails|RequiresOlderGraphVersion|GraphDefVersion|GetDeadline|IsTensorFloat32Enabled|IsResourceHandleRefCounting|MakeWeakResourceHandle)$|^(Copy|DevicePlacement|DtypeWithDefault|Resource(Create|Initialized|Using)|StubResourceHandle)Op$/,
  pythonsProcess: /PyFunc|Session(Handle|Tensor)|^(FileSystemSetConfiguration|ImmutableConst|SyncDevice)$/,
  eventFiles: /Summary(Db|File)?Writer$|^Write\w*Summary$|^(ImportEvent|AudioSummaryV2)$/,
  seldomSeen:
    /TensorMap|Mutex|Fractional|FFTND|DrawBoundingBoxes|^(IsotonicRegression|SobolSample|BandedTriangularSolve|MatrixLogarithm|CholeskyGrad|DecodeJSONExample|RandomIndexShuffle|ParallelConcat|CTCLossV2)$/,
  debugging: /^(Debug|DumpTensor|Copy(Host)?$)/,
  sparseMatrices: /CSRSparse|^SparseMatrix/,
  training: /CandidateSampler|AccidentalHits|Remap|TensorsMap|DistortedBoundingBox/,
  internal: /^_(?!Arg|Retval|SwitchN)/,
};

/** Millrace runs none of these, and no model for a page has them. */
export const OPS_LEFT_OUT = new RegExp(
  Object.values(LEFT_OUT)
    .map(({ source }) => source)
    .join('|'),
);

const importBuilt = (path) => import(pathToFileURL(resolve('dist', path)));

async function opTable() {
  const { parseTableLine, tableLines } = await importBuilt('proto/op-def.js');
  const ops = [...tableLines().values()].map(parseTableLine).filter(({ name }) => !OPS_LEFT_OUT.test(name));
  const { table, parts } = packOpTable(ops);
  return `export const OP_TABLE = ${JSON.stringify(table)}, OP_PARTS = ${JSON.stringify(parts)};`;
}

/** Messages are asked for by their quoted names. */
function quotedWords() {
  const modules = readdirSync('dist', { recursive: true })
    .map((name) => name.replaceAll(sep, '/'))
    .filter((name) => name.endsWith('.js') && !/^(bundle|browser|cli)\/|generated\//.test(name) && !isNodeOnly(name));
  const code = modules.map((name) => readFileSync(join('dist', name), 'utf8')).join('\n');
  return new Set([...code.matchAll(/['"]([A-Z]\w+)['"]/g)].map(([, word]) => word));
}

/** The names of the top-level types that `roots` lead to. */
function reachedFrom(roots) {
  const outermost = (type) => (type.parent ? outermost(type.parent) : type);
  const reached = new Set(roots);
  for (const type of reached) {
    const messages = type.kind === 'message' ? [type, ...nestedTypes(type)] : [];
    for (const field of messages.flatMap((message) => message.fields ?? []))
      if (field.message ?? field.enum) reached.add(outermost(field.message ?? field.enum));
  }
  return new Set([...reached].map((type) => type.typeName));
}

function prunedFiles(files, kept) {
  const pruned = files.flatMap((file) => {
    const isKept = ({ name }) => kept.has(`${file.package}.${name}`);
    const [messageType, enumType] = [file.messageType.filter(isKept), file.enumType.filter(isKept)];
    return messageType.length + enumType.length ? [{ ...file, messageType, enumType }] : [];
  });
  for (const file of pruned) file.dependency = file.dependency.filter((name) => pruned.some((f) => f.name === name));
  return pruned;
}

async function descriptors() {
  const { FILE_DESCRIPTORS, MESSAGE_HOMES } = await importBuilt('proto/generated/descriptors.js');
  const file = Object.values(FILE_DESCRIPTORS).map((text) => JSON.parse(text));
  const registry = createFileRegistry(create(FileDescriptorSetSchema, { file }));
  const words = quotedWords();
  const homes = Object.entries(MESSAGE_HOMES).filter(([name]) => words.has(name));
  const kept = reachedFrom(homes.map(([, [, typeName]]) => registry.getMessage(typeName)));
  const entries = prunedFiles(file, kept).map((pruned) => `'${pruned.name}': ${quoted(JSON.stringify(pruned))}`);
  return `export const FILE_DESCRIPTORS = { ${entries} }, MESSAGE_HOMES = ${JSON.stringify(Object.fromEntries(homes))};`;
}

export const browserTables = {
  name: 'browser-tables',
  setup(build) {
    build.onLoad({ filter: /generated.op-table\.js$/ }, async () => ({ contents: await opTable() }));
    build.onLoad({ filter: /generated.descriptors\.js$/ }, async () => ({ contents: await descriptors() }));
  },
};
