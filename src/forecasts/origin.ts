/** Where in a folder a document was found. That decides who applies it, and the applier may not be known yet. */
export interface Origin {
  folder: string;
  /** Whether the folder has a Kptfile. */
  inPackage: boolean;
  /** Whether kpt reads its file. */
  forKpt: boolean;
  /** Whether it is in a subfolder, which kubectl reads only with `-R`. */
  nested: boolean;
  /** It stands for the whole folder, whose objects are known only once kubectl has rendered them. */
  kustomization?: true;
}

/** Registered, so that separate bundles agree on it. */
const ORIGIN = Symbol.for("kube-progress.origin");

/** Marks a document, in a way that does not show when it is printed or compared. */
export function withOrigin(document: object, origin: Origin): object {
  return Object.defineProperty(document, ORIGIN, { value: origin, configurable: true });
}

export function originOf(document: unknown): Origin | undefined {
  return (document as { [ORIGIN]?: Origin } | null | undefined)?.[ORIGIN];
}

/** Whether the applier that the folder is evidently for reads the file. A flaw in any other file is of no concern. */
export function isSurelyRead({ inPackage, forKpt, nested }: Origin): boolean {
  return inPackage ? forKpt : !nested;
}
