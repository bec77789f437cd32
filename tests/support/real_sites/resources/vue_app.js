const Page = {
  data: () => ({ page: {} }),
  watch: {
    "$route.path": {
      immediate: true,
      async handler(path) {
        const response = await fetch("/api" + (path === "/" ? "/home" : path));
        this.page = response.ok ? await response.json() : { text: "Page not found." };
      },
    },
  },
  methods: {
    deletePage() {
      fetch("/api" + this.$route.path + "/delete", { method: "POST" });
    },
  },
  template: `<main>
    <p>{{ page.text }}</p>
    <p v-for="link in page.links"><router-link :to="link.path">{{ link.title }}</router-link></p>
    <p v-for="person in page.people">{{ person.name }}</p>
    <button v-if="page.archive" @click="$router.push(page.archive)">Older announcements</button>
    <button @click="deletePage">Delete</button>
  </main>`,
};

Vue.createApp({
  methods: { logOut: () => fetch("/api/logout") },
  template: `<nav>
    <router-link to="/">Home</router-link> <router-link to="/news">News</router-link>
    <router-link to="/staff">Staff</router-link> <router-link to="/students">Students</router-link>
    <router-link to="/internal">Office</router-link> <button @click="logOut">Log out</button>
  </nav><router-view />`,
})
  .use(VueRouter.createRouter({
    history: VueRouter.createWebHistory(),
    routes: [{ path: "/:path(.*)*", component: Page }],
  }))
  .mount("#app");
