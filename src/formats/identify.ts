// Files that are often taken for models, and what to do about each.
import { dataLoss, invalidArgument, unimplemented, type StatusError } from '../core/status.js';
import { decodeText } from '../core/text.js';
import { hasMagic } from './bytes.js';

const EXPORT_FROM_KERAS = "In Python, load it with Keras and call model.export('folder') to get a SavedModel";
const ASK_FOR_ORIGINAL = 'Ask for the SavedModel that it was converted from';

export const kerasFile = (path: string): StatusError =>
  unimplemented(`${path} is in Keras's own format, which holds no graph. ${EXPORT_FROM_KERAS}`);

export const onnxFile = (path: string): StatusError =>
  unimplemented(`${path} is an ONNX model, not TensorFlow's. Run it with ONNX Runtime, or ask for a SavedModel`);

export function refuseLfsPointer(head: Uint8Array, path: string): void {
  if (hasMagic(head, 'version https://git-lfs.'))
    throw dataLoss(`${path} is a Git LFS pointer, not the file itself. Run 'git lfs pull' in its repository`);
}

/** Throws if the first bytes of a file show a failed download. */
export function refuseFailedDownload(head: Uint8Array, path: string): void {
  const text = decodeText(head.subarray(0, 1024)).trimStart();
  if (!head.length) throw dataLoss(`${path} is empty (0 bytes). Copy or download it again`);
  refuseLfsPointer(head, path);
  if (/^<(!doctype html|html|head|body|\?xml|!--)/i.test(text))
    throw dataLoss(
      `${path} is a web page (HTML or XML), not the file itself. The download may need a sign-in or the raw link`,
    );
}

/** Throws if the first bytes of a file show a failed download, or another framework's format. */
export function refuseForeignFile(head: Uint8Array, path: string): void {
  refuseFailedDownload(head, path);
  if (hasMagic(head, '\x89HDF\r\n'))
    throw unimplemented(`${path} is a Keras HDF5 file, which holds no graph. ${EXPORT_FROM_KERAS}`);
  if (hasMagic(head, 'TFL3', 4))
    throw unimplemented(`${path} is a TensorFlow Lite (LiteRT) model. ${ASK_FOR_ORIGINAL}`);
  if (hasMagic(head, '\xff\xfe') || hasMagic(head, '\xfe\xff'))
    throw invalidArgument(`${path} is UTF-16 text. Save it as UTF-8`);
  const text = decodeText(head.subarray(0, 4096)).trimStart();
  if (!text.startsWith('{')) return;
  if (/"(modelTopology|weightsManifest|convertedBy)"/.test(text))
    throw unimplemented(`${path} is a TensorFlow.js model. ${ASK_FOR_ORIGINAL}`);
  if (/"class_name"/.test(text)) throw kerasFile(path);
  throw invalidArgument(`${path} is JSON, not a TensorFlow model`);
}
