import { config } from "zod";

// The page's security policy forbids `eval`. Without this, zod would try it as its first schema is made.
config({ jitless: true });
