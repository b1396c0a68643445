import { zipSync } from 'fflate';

/** Uncompressed, and with a fixed date, so that the same files give the same bytes. */
export const storeInZip = (files: Record<string, Uint8Array>): Uint8Array =>
  zipSync(files, { level: 0, mtime: new Date(2000, 0, 1) });
