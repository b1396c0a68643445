// The ways to open a model.
import type { DownloadProgress } from 'millrace';
import { readPicked, type PickedFiles } from '../../dist/platform/picked-files.js';
import type { Source } from '../jobs.js';
import { ask, latestOnly } from './ask.js';
import { byId, showError } from './dom.js';
import { offerPicture, showModel } from './model-view.js';

interface Opened {
  readonly title: string;
  readonly source: Source;
  readonly picture?: Blob;
}

const newLoad = latestOnly();

function showProgress({ loaded, total }: DownloadProgress): void {
  byId('loading-text').textContent = loaded ? `Loading: ${(loaded / 1e6).toFixed(1)} MB` : 'Loading…';
  if (total) byId<HTMLProgressElement>('progress').value = loaded / total;
  else byId('progress').removeAttribute('value');
}

async function open(opening: Opened | Promise<Opened>): Promise<void> {
  const signal = newLoad();
  showError('load-error');
  showProgress({ loaded: 0, total: undefined });
  byId('loading').hidden = false;
  try {
    const { title, source, picture } = await opening;
    showModel(title, source, await ask({ kind: 'describe', source, given: null }, signal, showProgress));
    if (picture) await offerPicture(picture);
  } catch (error) {
    showError('load-error', error);
  }
  byId('loading').hidden = true;
}

/** `loadSavedModel` takes a drop as it is, but here it runs in workers, which cannot be sent one. */
async function fromPicked(picked: PickedFiles): Promise<Opened> {
  const files = [...(await readPicked(picked, Infinity))];
  const tops = new Set(files.map(([path]) => path.split('/')[0]));
  return {
    title: tops.size === 1 ? [...tops][0] : 'Your model',
    source: files.map(([path, bytes]) => new File([bytes as Uint8Array<ArrayBuffer>], path)),
  };
}

byId('example').onclick = () =>
  open(
    fetch('digits/digit.png').then(async (response) => ({
      title: 'Handwritten digits',
      source: new URL('digits/model', location.href).href,
      picture: await response.blob(),
    })),
  );

for (const chooser of [byId<HTMLInputElement>('folder'), byId<HTMLInputElement>('files')]) {
  chooser.onchange = () => {
    if (chooser.files?.length) void open(fromPicked(chooser.files));
    chooser.value = '';
  };
}

byId('fetch').onsubmit = (event) => {
  event.preventDefault();
  const url = new URL(byId<HTMLInputElement>('url').value);
  void open({ title: url.host + url.pathname, source: url.href });
};

addEventListener('dragover', (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
});
addEventListener('dragleave', () => document.body.classList.remove('dragging'));
addEventListener('drop', async (event) => {
  document.body.classList.remove('dragging');
  const { files } = event.dataTransfer!;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1 || !files[0].type.startsWith('image/')) await open(fromPicked(event.dataTransfer!));
  else if (!(await offerPicture(files[0])))
    showError('load-error', new Error('First open a model that takes a picture.'));
});
