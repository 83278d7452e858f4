// esbuild bundles an imported style sheet; there is nothing in it for the compiler.
declare module "*.css";
