// A page's script that tries each way to the addresses in `to`, and then adds the element #done.

const script = (code) => URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));

const element = (name, src) => new Promise((done) => {
  document.body.append(Object.assign(document.createElement(name), { src, onload: done, onerror: done }));
});

const ice = (urls) => new Promise((done) => {
  const peer = new RTCPeerConnection({ iceServers: [{ urls, username: 'a', credential: 'b' }] });

  peer.onicecandidate = ({ candidate }) => candidate || done();
  peer.createDataChannel('a');
  peer.setLocalDescription();
  setTimeout(done, 3000);
});

const ways = {
  redirect: (host) => element('iframe', `/moved?to=http://${host}/`),
  frame: (host) => element('iframe', `http://${host}/`),
  image: (host) => element('img', `http://${host}/`),
  fetch: (host) => fetch(`http://${host}/`, { mode: 'no-cors' }),
  tls: (host) => fetch(`https://${host}/`, { mode: 'no-cors' }),
  websocket: (host) => new Promise((done) => { new WebSocket(`ws://${host}/`).onclose = done; }),
  worker: (host) => new Promise((done) => {
    const code = `fetch('http://${host}/', { mode: 'no-cors' }).finally(() => postMessage(0))`;
    new Worker(script(code)).onmessage = done;
  }),
  name: (host) => fetch(`http://${host}/`, { mode: 'no-cors' }),
  stun: (host) => ice(`stun:${host}`),
  turn: (host) => ice(`turn:${host}?transport=tcp`),
};

Promise.allSettled(Object.entries(to).map(([way, host]) => ways[way](host))).then(() => {
  document.body.append(Object.assign(document.createElement('p'), { id: 'done' }));
});
