// The controls for one input: typed values, or a picture where the input could be one.
import type { TensorSpec } from 'millrace';
import type { InputValue, Port } from '../jobs.js';
import { element, portLabel, showError } from './dom.js';
import { drawPicture, pixelsOf, RANGES, takesPixels } from './picture.js';

function hintFor({ dtype }: TensorSpec): string {
  return dtype === 'string'
    ? 'One string a line, or a JSON array.'
    : 'A list, a JSON array, or one value to fill it with.';
}

export class InputField {
  readonly root: HTMLElement;
  readonly #text = element('textarea');
  readonly #canvas = element('canvas');
  readonly #range = element('select', '', ...RANGES.map(([low, high]) => new Option(`Pixels from ${low} to ${high}`)));
  readonly #typed: HTMLElement;
  #encoded: Uint8Array | undefined;

  constructor(readonly port: Port) {
    const [name, spec] = port;
    Object.assign(this.#text, {
      rows: 2,
      spellcheck: false,
      ariaLabel: name,
      value: spec.dtype === 'string' ? 'hello' : '0',
    });
    this.#typed = element('div', '', this.#text, element('p', 'quiet', hintFor(spec)));
    this.root = element('div', 'field', element('div', '', ...portLabel(port)), this.#typed);
    if (takesPixels(spec) || spec.dtype === 'string') this.root.append(this.#pictureControls());
    this.#usePicture(undefined);
  }

  get value(): InputValue {
    const [, spec] = this.port;
    if (!this.#encoded) return { text: this.#text.value };
    if (!takesPixels(spec)) return { encoded: this.#encoded };
    return pixelsOf(this.#canvas, spec, this.#range.hidden ? [0, 255] : RANGES[this.#range.selectedIndex]);
  }

  async setPicture(file: Blob): Promise<void> {
    try {
      drawPicture(this.#canvas, await createImageBitmap(file, { colorSpaceConversion: 'none' }), this.port[1]);
      this.#usePicture(new Uint8Array(await file.arrayBuffer()));
      showError('run-error');
    } catch {
      showError('run-error', new Error(`${(file as File).name} is not a picture that this browser can read.`));
    }
  }

  #usePicture(encoded: Uint8Array | undefined): void {
    this.#encoded = encoded;
    this.#typed.hidden = !!encoded;
    for (const control of this.root.querySelectorAll<HTMLElement>('canvas, button')) control.hidden = !encoded;
    this.#range.hidden = !encoded || !this.port[1].dtype.includes('float');
  }

  #pictureControls(): HTMLElement {
    const chooser = Object.assign(element('input'), { type: 'file', accept: 'image/*' });
    chooser.onchange = () => {
      if (chooser.files?.length) void this.setPicture(chooser.files[0]);
      chooser.value = '';
    };
    const back = Object.assign(element('button', '', 'Type values'), { type: 'button' });
    back.onclick = () => this.#usePicture(undefined);
    this.#range.ariaLabel = 'Range of the pixels';
    const choices = element(
      'div',
      'picture-choices',
      element('label', 'button', 'Choose a picture', chooser),
      this.#range,
      back,
    );
    return element('div', 'picture', this.#canvas, choices);
  }
}
