// Damaged SavedModels, from memory and from disk: loaded, called, differentiated and saved.
import { loadSavedModel } from '../../../dist/index.js';
import { parserTarget } from '../parsers/judge.js';
import { damagedSavedModel, useSavedModel, writeFiles } from '../parsers/models.js';

export const quickCases = 10;

export const runCase = parserTarget(async (tools) => {
  const { random, attempt, folder } = tools;
  const files = damagedSavedModel(tools);
  const model = await attempt(() => loadSavedModel(random.chance(0.15) ? writeFiles(files, folder()) : files));
  try {
    if (model) await useSavedModel(model, tools);
  } finally {
    model?.close();
  }
});
