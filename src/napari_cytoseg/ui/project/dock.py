"""Ground truth over many images."""

from pathlib import Path

from napari.components import ViewerModel

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.folder import SUBFOLDER, project_name
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import least_certain
from napari_cytoseg.project.unsaved import last_project, remember_project
from napari_cytoseg.ui.dock import Dock
from napari_cytoseg.ui.project.exports import Exports
from napari_cytoseg.ui.project.image_list import ImageList
from napari_cytoseg.ui.project.image_properties import ImageProperties
from napari_cytoseg.ui.project.imports import Imports
from napari_cytoseg.ui.project.readings import Readings
from napari_cytoseg.ui.project.tool_panel import ToolPanel
from napari_cytoseg.ui.state.runner import Runner, save_file
from napari_cytoseg.ui.state.signals import OnClose, follow
from napari_cytoseg.ui.widgets.basics import button, heading, menu_button, row
from napari_cytoseg.ui.widgets.dialogs import ask_folder, ask_new_folder
from napari_cytoseg.ui.widgets.recovery import RecoveryBanner


class ProjectDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._chooser = Runner(session.status, self)
        self.imports, self.exports = Imports(session, self), Exports(session, self)
        self.recovery = RecoveryBanner(session, session.open)
        self.title = heading("")
        self.keep = button("Save as a project…", "Give this work a folder of its own.", self._save_as)
        self.resume = button("", "Go on with the project that was open last.", self._resume)
        self.first_images = button(
            "Add a folder of images…", "Images stay where they are, and are never changed.", self._add_folder
        )
        self._last: Path | None = None
        self._memory = Runner(session.status, quiet=True)
        self.menus = {
            "Project": menu_button(
                "Project",
                "A project is a folder. Every change is saved in it at once.",
                {"New…": self._new, "Open…": self._open, "Save as…": self._save_as, "Close": self._close},
            ),
            "Images": menu_button(
                "Images",
                "Images stay where they are, and are never changed.",
                {
                    "Add files…": lambda: session.open.ask_for_images(self),
                    "Add a folder…": self._add_folder,
                    "Select all": lambda: self.images.selectAll(),
                    "Pixel size of the selected…": lambda: self.properties.ask_pixel_size(),
                    "Take each one's case from its folder": lambda: self.properties.name_cases_by_folder(),
                    "Remove the selected": self._remove,
                },
            ),
            "Import": menu_button("Import", "Take in other tools' masks and outlines.", self.imports.menu()),
            "Export": menu_button("Export", "Write cells for other tools.", self.exports.menu()),
        }
        self.images = ImageList(session)
        self.previous = button("Previous", "Key: Page Up.", lambda: session.step(-1))
        self.next = button("Next", "Key: Page Down.", lambda: session.step(1))
        self.least_sure = button(
            "Next image to paint", "Go to the image that the model is least sure of.", self._choose
        )
        self.properties = ImageProperties(session, self.images)
        self.tools = ToolPanel(session, session.tools)
        self.readings = Readings(session, session.tools)
        self.body.add(
            self.recovery,
            self.title,
            self.resume,
            self.keep,
            self.first_images,
            row(*self.menus.values()),
            self.images,
            row(row(self.previous, self.next), self.least_sure),
            self.properties,
            heading("Mend single cells"),
            self.tools,
            self.readings,
            stretched=self.images,
        )
        follow(self._show_title, session.project_changed, session.refresh_due)
        Runner(session.status, self, quiet=True).submit(last_project, self._offer)
        follow(self._remember, session.project_changed)
        session.bind_keys(session.tools.hotkeys)
        OnClose(self, lambda: session.tools.choose(None))
        session.warm_up()

    def _show_title(self) -> None:
        project = self.session.project
        entries = project.entries
        done = sum(entry.record.state == "approved" for entry in entries)
        name = "No project yet" if project.is_unsaved else project_name(project.path)
        self.title.setText(f"{name} · {done:,} of {len(entries):,} approved" if entries else name)
        self.keep.setVisible(project.is_unsaved and any(not entry.record.sample for entry in entries))
        self.first_images.setVisible(not entries)
        self.resume.setVisible(project.is_unsaved and self._last is not None)
        if self._last is not None:
            self.resume.setText(f"Open “{project_name(self._last)[:24].replace('&', '&&')}” again")

    def _offer(self, last: Path | None) -> None:
        self._last = self._last or last
        self._show_title()

    def _resume(self) -> None:
        if self._last is not None:
            self.session.open.project(self._last)

    def _remember(self) -> None:
        if not self.session.project.is_unsaved and (folder := self.session.project.path) != self._last:
            self._last = folder
            self._memory.submit(lambda: remember_project(folder))

    def _ask_home(self) -> Path | None:
        """A folder that already holds something, such as the images, gets the project as a subfolder."""
        folder = ask_new_folder(self, "Name the project's folder", SUBFOLDER)
        return folder / SUBFOLDER if folder and any(folder.glob("[!.]*")) else folder

    def _new(self) -> None:
        def made(project: Project) -> None:
            self.session.set_project(project)
            if self.session.project is project:
                self.status.say(f"The project is in {project.path}. Now add images.")

        if folder := self._ask_home():
            Runner(self.session.status).submit(
                lambda: Project.create(folder), made, "Making the project", dropped=Project.close
            )

    def _open(self) -> None:
        if folder := ask_folder(self, "The project's folder"):
            self.session.open.project(folder)

    def _close(self) -> None:
        project = self.session.project
        if project.is_unsaved:
            self.status.say("No project is open.")
            return
        self.session.set_project(Project())
        if self.session.project is not project:
            self.status.say(f"Closed “{project_name(project.path)}”.")

    def _save_as(self) -> None:
        project = self.session.project
        if folder := self._ask_home():
            save_file(self.status, folder, lambda: project.save_as(folder))

    def _add_folder(self) -> None:
        if folder := ask_folder(self, "Add the images of a folder and its subfolders"):
            self.session.open.images([folder])

    def _remove(self) -> None:
        session, entries = self.session, self.images.selected_entries()
        session.images.close(entries)
        session.project.remove(*entries)
        if session.entry is None:
            session.step(1)
        session.report(f"Removed {counted(len(entries), 'image')}. Their work returns if you add them again.")

    def _choose(self) -> None:
        project, cache, shown = self.session.project, self.session.cache, self.session.entry

        def choose() -> Entry | None:
            if learn(project, cache, shown).model is None:
                raise CytosegError("There is no model to ask yet: paint at least two classes on any image.")
            return least_certain(project, cache, shown)

        def show(entry: Entry | None) -> None:
            if entry is None:
                self.status.say("Every other image is approved or in the test set.")
            elif project is self.session.project:
                self.session.show(entry)

        self._chooser.submit(choose, show, "Looking at the images")
