// What a user's program does, on whichever runtime and by whichever route the package was loaded.

/** Not `node:assert`, which an ES module bundle of this file could not require. */
function expect(actual, expected) {
  if (String(actual) !== String(expected)) throw new Error(`got ${actual}, and expected ${expected}`);
}

const rejection = (promise) =>
  promise.then(
    () => 'no error',
    (error) => error.code ?? error.message,
  );

function sessionOf(tf, type, dtype, attrs) {
  const graph = new tf.Graph();
  const { outputs } = graph.addOperation('Placeholder', [], { dtype }, { name: 'x' });
  const fetches = graph.addOperation(type, outputs, attrs).outputs;
  const session = new tf.Session(graph);
  return (x, options) => session.runAsync({ feeds: { x }, fetches, ...options });
}

async function checkModel(tf, { model: path, seven }) {
  const model = await tf.loadSavedModel(path);
  const serve = model.signatures.serving_default;
  const batchOf = (count) => ({
    pixels: tf.tensor(
      Uint8Array.from({ length: count * 784 }, (_, i) => seven[i % 784]),
      { shape: [count, 28, 28, 1] },
    ),
  });
  const answers = [serve(batchOf(64)), ...(await Promise.all([1, 64, 64, 200].map((n) => serve.runAsync(batchOf(n)))))];
  for (const { probabilities } of answers)
    expect(
      probabilities.toJS().every((row) => row[7] > 0.9999),
      true,
    );
  model.close();
}

async function checkWorkers(tf) {
  // Only a free event loop can deliver the abort, and this SVD takes minutes.
  const svd = sessionOf(tf, 'Svd', 'float32');
  const endless = tf.ops.statelessRandomUniform([2000, 2000], [1, 2]);
  expect(await rejection(svd(endless, { signal: AbortSignal.timeout(1000), timeoutMs: 30_000 })), 'CANCELLED');
  expect(await rejection(svd(endless, { timeoutMs: 50 })), 'DEADLINE_EXCEEDED');
  const [matches] = await sessionOf(tf, 'StaticRegexFullMatch', 'string', { pattern: 'o.*' })(tf.fill([20_000], 'oak'));
  expect(matches.toJS().every(Boolean), true);
}

function checkTraining(tf, train) {
  const weight = new tf.Variable(tf.zeros([256]));
  const optimizer = new train.SGD([weight], { learningRate: 0.25 });
  const step = tf.trace({ x: { dtype: 'float32', shape: [256] } }, ({ x }) => ({
    loss: optimizer.minimize(() => tf.ops.sum(tf.ops.squaredDifference(weight, x), [0])),
  }));
  const losses = [0, 1, 2].map(() => step({ x: tf.ones([256]) }).loss.toJS());
  expect(losses, [256, 64, 16]);
}

module.exports = async function probe(tf, train, given) {
  await checkModel(tf, given);
  await checkWorkers(tf);
  checkTraining(tf, train);
  return 'all is well';
};
