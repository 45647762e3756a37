// The server's token. It is kept where only this port's pages can read it, and is sent only to this server.

const printed = new URLSearchParams(location.search).get("token");
if (printed) {
  localStorage.token = printed;
  history.replaceState(null, "", location.pathname + location.hash); // so that a copied link holds no token
}

export const token = () => localStorage.token ?? "";

export const request = (address, options) => fetch(address, { ...options, headers: { "X-Token": token() } });

const pictures = new Map();

async function fetchPicture(address) {
  try {
    const response = await request(address);
    if (response.ok) return URL.createObjectURL(await response.blob());
  } catch {} // the picture itself then fails to load, as for any other fault
  pictures.delete(address);
  return "data:,";
}

// An <img> sends no header, and a token in its address would be copied with it.
export async function showPicture(image, address) {
  if (address.startsWith("api/") && !pictures.has(address)) pictures.set(address, fetchPicture(address));
  image.dataset.wanted = address;
  const source = pictures.has(address) ? await pictures.get(address) : address;
  if (image.dataset.wanted !== address) return;
  image.src = source;
  delete image.dataset.wanted;
}
