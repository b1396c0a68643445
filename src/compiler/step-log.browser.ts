// A page has no debug log.
export const withStepLog = <Run>(run: Run): Run => run;
