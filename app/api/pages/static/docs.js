// With any proxy's prefix, and without a password that the address may hold.
const root = location.origin + location.pathname.replace(/\/docs$/, "");
const spec = await (await fetch(`${root}/openapi.json`)).json();

SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: root }] },
  dom_id: "#swagger",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null, // Or it would send the schema's address to a public validator.
});
