// The page's content security policy forbids eval, which zod tries unless it is told first.
import { config } from "zod";

config({ jitless: true });
