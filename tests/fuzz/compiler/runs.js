// Plans the runs of one session, with what each must give.
import { StatusError } from '../../../dist/index.js';
import { ofShapeOnly } from './bounds.js';
import { Evaluation, Inconclusive } from './evaluation.js';
import { GraphWriter } from './graph-writer.js';
import { drawTensor } from './recipe.js';

function otherShape(shape, random) {
  const axis = random.int(0, Math.max(0, shape.length - 1));
  const size = shape[axis] ?? 1;
  return shape.toSpliced(axis, 1, ...random.pick([[1], [size + 1], [Math.max(0, size - 1)], [], [1, size], [size, 1]]));
}

/** Other values, and now and then a wrong one, another shape, or another size wherever the first feed's batch size appears. */
function redrawFeeds({ recipe, root }, random, mayResize) {
  const [batch] = root.shape;
  const resized = mayResize && random.chance(0.5) ? random.pick([0, 1, batch + 1, random.int(1, 2 * batch)]) : batch;
  const hasMistake = random.chance(0.2);
  const misshapen =
    mayResize && random.chance(0.3) ? random.pick([...recipe.feeds.keys()].filter(({ isUsed }) => isUsed)) : undefined;
  const redraw = (step) => {
    if (step === misshapen) return drawTensor(step, otherShape(step.shape, random), random);
    const shape = step.shape.map((size, axis) => (size === batch && (batch > 1 || !axis) ? resized : size));
    return drawTensor(step, shape, random, hasMistake && random.chance(0.5));
  };
  return new Map([...recipe.feeds].map(([step, tensor]) => [step, step.draw ? redraw(step) : tensor]));
}

/** What only a shape or an unused argument comes from is not computed, so a mistake in it may never show. */
function mayGoUnnoticed({ message }, { steps }) {
  const used = steps.filter(({ isUsed }) => isUsed);
  const dropsValues = ({ type, rule }) => rule === ofShapeOnly || /IdentityN|MaxPoolGrad|BatchNorm/.test(type);
  return used.some(({ functions }) => functions) || (/ind(ex|ices)|label/i.test(message) && used.some(dropsValues));
}

/** A program with less work than this product is never cut into bands. */
function addBallast(writer, feeds, random) {
  const input = writer.placeholder('float32');
  feeds[input.name] = drawTensor({ dtype: 'float32', draw: () => 1 }, [170, 170], random);
  return writer.graph.addOperation('MatMul', [input, input]).outputs[0].name;
}

/**
 * Gives the graph, and runs that each have a `request`, and either the `expected` estimates of its first fetches or
 * the `failure` of the plain path.
 */
export function planRuns(drawn, random) {
  const { recipe, fetches, updates, style } = drawn;
  const writer = new GraphWriter(random.chance(0.3));
  const names = fetches.map((value) => writer.outputOf(value).name);
  const written = updates.map(({ variable, type, value }) => writer.update(variable, type, writer.outputOf(value)));
  const rereads = updates.map(({ variable }, i) => writer.read(variable, [written[i]]).name);
  const variables = [...recipe.variables.keys()].filter((variable) => writer.has(variable));
  const setters = new Map(variables.map((variable) => [variable, writer.setter(variable)]));
  const reads = variables.map((variable) => writer.read(variable).name);
  const constantFeeds = {};
  const ballast = style === 'network' || random.chance(0.1) ? [addBallast(writer, constantFeeds, random)] : [];
  const state = new Map(recipe.variables);

  const setting = (some) => {
    const feeds = Object.fromEntries(some.map((one) => [setters.get(one).input.name, state.get(one).value]));
    return { request: { feeds, targets: some.map((one) => setters.get(one).operation.name) }, expected: [] };
  };
  const computing = (feeds) => {
    const [isUpdate, isReread] = [random.chance(0.8), random.chance(0.3)];
    const applied = isUpdate ? updates : [];
    const fed = [...feeds].filter(([step]) => writer.has(step)).map(([{ name }, tensor]) => [name, tensor]);
    const request = {
      feeds: { ...constantFeeds, ...Object.fromEntries(fed) },
      fetches: [...names, ...(isUpdate && isReread ? rereads : []), ...ballast],
      targets: isUpdate ? written.map(({ name }) => name) : [],
    };
    try {
      const evaluation = new Evaluation(feeds, state);
      const [expected, results] = [fetches, applied.map(({ result }) => result)].map((values) =>
        values.map((value) => evaluation.estimateOf(value)),
      );
      applied.forEach(({ variable }, i) => state.set(variable, results[i]));
      return { request, expected: isReread ? [...expected, ...results] : expected };
    } catch (failure) {
      if (failure instanceof StatusError && failure.code !== 'INTERNAL')
        return { request, failure, mayAnswer: mayGoUnnoticed(failure, recipe) };
      throw failure;
    }
  };

  const runs = variables.length ? [setting(variables)] : [];
  const mayResize = !writer.declaresShapes && !updates.length && drawn.root.shape.length > 0;
  try {
    for (let i = 0, count = random.int(1, recipe.budget > 20_000 ? 3 : 5); i < count; i++) {
      runs.push(computing(i ? redrawFeeds(drawn, random, mayResize) : recipe.feeds));
      // A run that fails may have made some of its updates.
      const stale = runs.at(-1).failure ? updates.map(({ variable }) => variable) : [];
      const changed = variables.filter((variable) => stale.includes(variable) || random.chance(0.15));
      for (const variable of changed) state.set(variable, { value: drawTensor(variable, variable.shape, random) });
      if (changed.length) runs.push(setting(changed));
    }
  } catch (error) {
    if (!(error instanceof Inconclusive)) throw error;
  }
  if (variables.length) runs.push({ request: { fetches: reads }, expected: variables.map((one) => state.get(one)) });
  return { graph: writer.graph, runs, isStateless: !variables.length };
}
