/** A file that stays readable, as it was, until it is closed. */
export interface OpenFile {
  readonly size: number;
  /** Fills `target` from `offset`; a file that is too short is `DATA_LOSS`. */
  readInto(target: Uint8Array, offset: number): void;
  close(): void;
}

/** The files that a model and its ops can reach. Failures are `StatusError`s that name the path. */
export interface FileSystem {
  exists(path: string): boolean;
  readFile(path: string): Uint8Array;
  open(path: string): OpenFile;
  /** Replaces the file as a whole, or not at all. */
  writeFile(path: string, bytes: Uint8Array): void;
}
