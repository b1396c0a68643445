// Tensors as they travel. Unlike those in a file, they may be resource handles.
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { internal } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { createMessage, decodeMessage, encodeMessage } from '../../proto/codec.js';
import type { TensorProto } from '../../proto/generated/messages.js';
import { dtypeToProto, shapeToProto, tensorFromProto, tensorToProto } from '../../proto/tensor-proto.js';

const RESOURCE = dtypeToProto('resource');

export function toWire(tensor: Tensor): TensorProto {
  if (tensor.dtype !== 'resource') return tensorToProto(tensor);
  return createMessage('TensorProto', {
    dtype: RESOURCE,
    tensorShape: shapeToProto(tensor.shape),
    resourceHandleVal: (tensor.data() as Uint8Array[]).map((bytes) => decodeMessage('ResourceHandleProto', bytes)),
  });
}

export function fromWire(proto: TensorProto | undefined): Tensor {
  if (!proto) throw internal("a tensor is missing from the server's answer");
  if (proto.dtype !== RESOURCE || proto.tensorShape?.dim.length) return tensorFromProto(proto);
  const [listed] = proto.resourceHandleVal;
  // A packed handle follows its length.
  const bytes = listed ? encodeMessage('ResourceHandleProto', listed) : new BinaryReader(proto.tensorContent).bytes();
  return Tensor.fromBytes('resource', [], bytes);
}
