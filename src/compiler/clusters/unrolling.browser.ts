// A page has less memory to compile in.
export const unrollingFactorOf = (): number => 1;
