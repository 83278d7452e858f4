// Package console serves the browser console. Its source is in src; `npm run build` in web/ writes assets.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"time"
)

//go:embed assets
var assets embed.FS

// policy lets the page load and call nothing but its own origin, and forbids turning strings into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the page at / and its files under /assets/. They hold no secret and need no key.
func Handler() http.Handler {
	mux := http.NewServeMux()
	files, _ := fs.Glob(assets, "assets/*") // The pattern is well formed.
	for _, name := range files {
		route := "GET /" + name
		if name == "assets/index.html" {
			route = "GET /{$}"
		}
		mux.Handle(route, serveAsset(name))
	}
	return mux
}

// serveAsset has browsers revalidate by content hash, so that an upgraded binary never meets a stale script.
func serveAsset(name string) http.HandlerFunc {
	content, _ := assets.ReadFile(name) // Listing the embedded files gave the name.
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", etag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
