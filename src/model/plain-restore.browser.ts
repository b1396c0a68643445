// To keep the bundle small, a browser always runs the restore op.
export const restorePlainly = (): boolean => false;
