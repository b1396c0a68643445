// Loading graphs, MetaGraphs and checkpoints, and what loading a SavedModel shares with them.
import { recordOf } from '../core/records.js';
import { invalidArgument, locate, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { fromStrings } from '../core/values.js';
import { checkOptions } from '../core/options.js';
import { CheckpointReader } from '../formats/checkpoint/reader.js';
import { indexPath } from '../formats/checkpoint/v2-reader.js';
import { matchingPaths } from '../formats/glob.js';
import { decodeMessageFile } from '../formats/message-file.js';
import { Graph } from '../graph/graph.js';
import { lendCheckpoint } from '../ops/io/checkpoints.js';
import type { FileSystem } from '../platform/file-system.js';
import { joinPath } from '../platform/paths.js';
import { remoteUrlOf, type Location, type Place } from '../platform/place.js';
import { homeOf, Sandbox, type Permissions } from '../platform/sandbox.js';
import type { MetaGraphDef, SaverDef } from '../proto/generated/messages.js';
import type { SessionOptions } from '../session/options.js';
import { Session } from '../session/session.js';
import { isRemote, type TargetOptions } from '../session/target.js';
import { READ_OPTIONS, arriveAt, arriving, type ReadOptions } from './arrival.js';
import { findModelAt, readWhole, type FoundModel } from './find.js';
import { graphOf } from './source.js';

export type LoadOptions = Pick<SessionOptions, 'device' | 'allow'> & ReadOptions;

export interface MetaGraphOptions extends LoadOptions, TargetOptions {
  /** The checkpoint to restore. Where the MetaGraph is in a Map, a string is a name in that Map; beside a URL object, it is relative to that. */
  readonly checkpoint?: Place;
}

export const LOAD_OPTIONS = { device: 'string', allow: 'object', ...READ_OPTIONS } as const;

export function readGraph(file: FoundModel): Graph {
  const read = (): Graph => graphOf(decodeMessageFile('GraphDef', readWhole(file), file.path), file.path);
  return file.meter.during(() => Graph.measured(read));
}

export function readMetaGraph(file: FoundModel): { metaGraph: MetaGraphDef; graph: Graph } {
  return file.meter.retaining(() => {
    const metaGraph = decodeMessageFile('MetaGraphDef', readWhole(file), file.path);
    return { metaGraph, graph: graphOf(metaGraph.graphDef, file.path) };
  });
}

/** Its index, or else its first file, stands for it as a graph's file does: the others are not followed further. */
export function readCheckpoint({ files, path, meter }: FoundModel, allow?: Permissions): CheckpointReader {
  return meter.retaining(() => {
    const [main = indexPath(path)] = files.exists(indexPath(path)) ? [] : matchingPaths(files, path);
    return new CheckpointReader(new Sandbox(allow, homeOf({ files, path: main })), path);
  });
}

/** Stops the clock of a load. */
export function finishLoad<T>({ meter }: FoundModel, result: T): T {
  meter.checkTaskDeadline();
  meter.timeTask(undefined);
  return result;
}

/** A session whose ops may read the folder of `file`. */
export function sessionFor(
  graph: Graph,
  file: FoundModel,
  { device, limits, allow }: LoadOptions,
): { session: Session; files: FileSystem } {
  const files = new Sandbox(allow, homeOf(file));
  return { session: new Session(graph, { device, limits, files, meter: file.meter }), files };
}

/** Runs the saver's restore op, which also fills tables. */
export function runRestore(
  session: Session,
  saver: SaverDef,
  prefix: string,
  feeds: Readonly<Record<string, Tensor>> = {},
): void {
  const all = recordOf([...Object.entries(feeds), [saver.filenameTensorName, fromStrings([], [prefix])]]);
  try {
    session.runOnHost({ feeds: all, targets: [saver.restoreOpName] });
  } catch (error) {
    throw locate(error, 'cannot restore the variables');
  }
}

/** Reads a GraphDef, binary or text. */
export async function loadGraph(place: Place, options: ReadOptions = {}): Promise<Graph> {
  checkOptions('loadGraph', options, LOAD_OPTIONS);
  const file = await arriveAt(place, 'GraphDef', options);
  return finishLoad(file, readGraph(file));
}

/** Opens a checkpoint by its prefix, by any of its files, or by its folder or that of its SavedModel. */
export async function openCheckpoint(
  place: Place,
  options: Omit<LoadOptions, 'device'> = {},
): Promise<CheckpointReader> {
  checkOptions('openCheckpoint', options, LOAD_OPTIONS);
  const file = await arriveAt(place, 'checkpoint', options);
  const reader = readCheckpoint(file, options.allow);
  file.meter.timeTask(undefined);
  return reader;
}

export async function startMetaGraph(
  file: FoundModel,
  checkpoint: Location | undefined,
  options: LoadOptions,
): Promise<Session> {
  const { metaGraph, graph } = readMetaGraph(file);
  if (!checkpoint) return finishLoad(file, sessionFor(graph, file, options).session);
  const saver = metaGraph.saverDef;
  if (!saver?.restoreOpName) throw invalidArgument(`${file.path} has no saver, so it cannot restore a checkpoint`);
  const found = await findModelAt(checkpoint, { kind: 'checkpoint', meter: file.meter });
  const { session, files } = sessionFor(graph, file, options);
  let reader: CheckpointReader | undefined;
  try {
    reader = readCheckpoint(found, options.allow);
    lendCheckpoint(files, { prefix: found.path, reader, defer: false }, () => runRestore(session, saver, found.path));
    return finishLoad(file, session);
  } catch (error) {
    session.close();
    throw error;
  } finally {
    reader?.close();
  }
}

/**
 * Gives a session on the graph of a `.meta` file, with its variables restored from `options.checkpoint`. With a
 * `target`, its variables are those that the cluster has.
 */
export async function loadMetaGraph(place: Place, options: MetaGraphOptions = {}): Promise<Session> {
  const { checkpoint, target, tls, metadata, connectTimeoutMs, ...rest } = options ?? {};
  checkOptions('loadMetaGraph', rest, { ...LOAD_OPTIONS, checkpoint: 'string', target: 'string' });
  if (isRemote({ target }) && checkpoint !== undefined)
    throw unimplemented("a server reads only its own files: leave out the checkpoint, and run the saver's restore op");
  const [file, restored] = await arriving(rest, async (open, meter) => {
    const start = await open(place, 'MetaGraph', checkpoint === undefined);
    const found = await findModelAt(start, { kind: 'MetaGraph', meter });
    if (checkpoint === undefined) return [found, undefined];
    if (typeof checkpoint !== 'string' || typeof place === 'string')
      return [found, await open(checkpoint, 'checkpoint')];
    if (place instanceof URL) return [found, await open(remoteUrlOf(place, checkpoint) ?? checkpoint, 'checkpoint')];
    return [found, { ...start, path: start.files.resolve(joinPath(start.path, checkpoint)) }];
  });
  if (!isRemote({ target })) return startMetaGraph(file, restored, rest);
  // The limits on files have been applied here, and are none of the server's business.
  const { device, allow } = rest;
  const limits = { ...rest.limits, fileBytes: undefined, decompressedBytes: undefined, nestingDepth: undefined };
  return new Session(readMetaGraph(file).graph, {
    target,
    tls,
    metadata,
    connectTimeoutMs,
    device,
    allow,
    limits,
  });
}
